#include "compile/names.hpp"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>
#include <memory>

#include "core/text.hpp"

namespace holdfast::detail::compile {
namespace {

std::string demangle(std::string symbol) {
  // With -rdc, nvcc puts "__nv_static_", a length and the module's name before a static symbol.
  if (constexpr std::string_view prefix = "__nv_static_"; symbol.starts_with(prefix)) {
    std::size_t length = 0;
    const char* end =
        std::from_chars(symbol.data() + prefix.size(), symbol.data() + symbol.size(), length).ptr;
    if (length < symbol.size())
      symbol.erase(0, static_cast<std::size_t>(end - symbol.data()) + length + 2);
  }
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  std::string name = demangled ? demangled.get() : symbol;
  // Scopes that the compiler invents for internal linkage cannot be written in source.
  for (const char* invented : {"_INTERNAL_", "_GLOBAL__N_", "(anonymous namespace)"}) {
    for (auto at = name.find(invented); at != std::string::npos; at = name.find(invented, at)) {
      const std::size_t end = name.find("::", at);
      if (end == std::string::npos) break;
      name.erase(at, end + 2 - at);
    }
  }
  for (auto at = name.find("[abi:"); at != std::string::npos; at = name.find("[abi:", at))
    name.erase(at, std::min(name.find(']', at), name.size()) + 1 - at);
  return name;
}

/// Where the bracket opens that the last character of `text` closes.
std::size_t opening_parenthesis(std::string_view text) {
  int depth = 0;
  for (std::size_t i = text.size(); i-- > 0;) {
    if (text[i] == ')') ++depth;
    if (text[i] == '(' && --depth == 0) return i;
  }
  return std::string_view::npos;
}

/// Of the parentheses that end `name`.
std::vector<std::string> parameters_in(std::string_view name) {
  const std::size_t open = opening_parenthesis(name);
  if (open == std::string::npos || open + 2 == name.size()) return {};
  std::vector<std::string> types(1);
  int depth = 0;
  for (const char c : name.substr(open + 1, name.size() - open - 2)) {
    if (c == '(' || c == '<') ++depth;
    if (c == ')' || c == '>') --depth;
    if (c == ',' && depth == 0) {
      types.emplace_back();
    } else if (c != ' ' || !types.back().empty()) {
      types.back() += c;
    }
  }
  return types;
}

}  // namespace

std::string source_name(const std::string& symbol) {
  std::string name = demangle(symbol);
  if (name.ends_with(')')) name = name.substr(0, opening_parenthesis(name));
  return name.starts_with("void ") ? name.substr(5) : name;
}

std::string normal_name(std::string name) {
  core::replace_all(name, "unsigned int", "unsigned");
  core::replace_all(name, "__half", "half");
  std::string normal;
  bool is_in_number = false;
  for (const char c : name.starts_with("::") ? name.substr(2) : name) {
    const bool follows_word =
        !normal.empty() &&
        (std::isalnum(static_cast<unsigned char>(normal.back())) != 0 || normal.back() == '_');
    if (c == ' ' || (is_in_number && std::string_view("uUlL").find(c) != std::string_view::npos))
      continue;
    is_in_number = c >= '0' && c <= '9' && (is_in_number || !follows_word);
    normal += c;
  }
  return normal;
}

std::vector<std::uint64_t> probed_numbers(std::string_view lowered) {
  std::vector<std::uint64_t> numbers;
  for (auto at = lowered.find("Ly"); at != std::string_view::npos;
       at = lowered.find("Ly", at + 2)) {
    std::uint64_t number = 0;
    if (std::from_chars(lowered.data() + at + 2, lowered.data() + lowered.size(), number).ec ==
        std::errc{}) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

std::optional<std::vector<std::string>> mangled_parameters(const std::string& symbol) {
  const std::string name = demangle(symbol);
  return name.ends_with(')') ? std::optional(parameters_in(name)) : std::nullopt;
}

std::vector<std::string> probed_spellings(const std::string& lowered) {
  const std::string name = source_name(lowered);
  return parameters_in(name.substr(0, name.rfind(')') + 1));
}

std::string const_first(std::string type) {
  const std::size_t at = type.rfind(" const*");
  if (at == std::string::npos || type.find_first_of("*(") < at ||
      type.find('>', at) != std::string::npos) {
    return type;
  }
  return "const " + type.erase(at, 6);
}

}  // namespace holdfast::detail::compile
