#include "command.hpp"

int main(int count, char** arguments) { return holdfast::command::run(count, arguments); }
