#include "values.hpp"

#include <holdfast/holdfast.hpp>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace holdfast::command {
namespace {

/// Calls `use` with the handle of that name, if it is one of these.
template <class... Handles>
bool with_one_of(const GraphExec& exec, const std::string& name, std::string& refusal,
                 const auto& use) {
  const auto attempt = [&]<class Handle>(Handle found) {
    try {
      found = exec.find<Handle>(name);
    } catch (const GraphError& error) {
      refusal = error.what();
      return false;
    }
    use(found);
    return true;
  };
  return (attempt(Handles{}) || ...);
}

template <template <class> class... Sorts>
void with_numbers(const GraphExec& exec, const std::string& name, const auto& use) {
  std::string refusal;
  if ((with_one_of<Sorts<float>, Sorts<double>, Sorts<std::int8_t>, Sorts<std::int16_t>,
                   Sorts<std::int32_t>, Sorts<std::int64_t>, Sorts<std::uint8_t>,
                   Sorts<std::uint16_t>, Sorts<std::uint32_t>, Sorts<std::uint64_t>>(
           exec, name, refusal, use) ||
       ...))
    return;
  const std::size_t what = refusal.find(", but ");
  throw Error(what == std::string::npos
                  ? refusal
                  : "this command knows only integers and floats" + refusal.substr(what));
}

template <class T>
std::vector<T> elements_in(const std::string& path, std::size_t most) {
  const std::uintmax_t bytes = std::filesystem::file_size(path);
  if (bytes % sizeof(T) != 0 || bytes / sizeof(T) > most)
    throw Error(path + " has " + std::to_string(bytes) + " bytes, and the buffer has " +
                std::to_string(most * sizeof(T)));
  std::vector<T> elements(bytes / sizeof(T));
  if (!std::ifstream(path, std::ios::binary)
           .read(reinterpret_cast<char*>(elements.data()), static_cast<std::streamsize>(bytes)))
    throw Error("cannot read " + path);
  return elements;
}

}  // namespace

void set_param(GraphExec& exec, const std::string& name, const std::string& text) {
  with_numbers<Param>(exec, name, [&]<class T>(const Param<T>& param) {
    T value{};
    const char* const end = text.data() + text.size();
    if (const auto [rest, error] = std::from_chars(text.data(), end, value);
        error != std::errc{} || rest != end)
      throw Error('"' + text + "\" is not a value that the param \"" + name + "\" can have");
    exec.set(param, value);
  });
}

void load_buffer(GraphExec& exec, const std::string& name, const std::string& path) {
  with_numbers<DeviceBuffer, HostBuffer>(exec, name, [&]<class Buffer>(const Buffer& buffer) {
    using T = typename Buffer::value_type;
    using Memory =
        std::conditional_t<std::is_same_v<Buffer, HostBuffer<T>>, HostMemory<T>, DeviceMemory<T>>;
    const std::vector<T> elements = elements_in<T>(path, buffer.size());
    try {
      exec.write(buffer, elements);
    } catch (const GraphError&) {  // it is a port; or else this says what is wrong
      exec.bind(buffer, Memory::copy_of(elements));
    }
  });
}

void print_buffer(GraphExec& exec, const std::string& name) {
  with_numbers<DeviceBuffer, HostBuffer>(exec, name, [&](const auto& buffer) {
    const auto values = exec.read(buffer);
    std::cout << name << ':';
    for (const auto value : values) {
      std::array<char, 32> digits{};
      std::cout << ' '
                << std::string_view(digits.data(),
                                    std::to_chars(digits.begin(), digits.end(), value).ptr);
    }
    std::cout << '\n';
  });
}

}  // namespace holdfast::command
