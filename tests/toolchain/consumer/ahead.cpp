#include <holdfast/holdfast.hpp>

#include <cstdio>

#include "kernels.hpp"

int main(int /*count*/, char** arguments) {
  std::puts(kernels().kernel(arguments[1]).name().c_str());
}
