#include "compile/signature.hpp"

#include "compile/names.hpp"

namespace holdfast::detail::compile {
namespace {

/// Void for a class.
Type type_named(std::string_view name) {
  static const auto& numbers = *new std::map<std::string_view, const Type*>{
      // immortal
      {"bool", type_of<bool>},
      {"char", type_of<char>},
      {"signed char", type_of<signed char>},
      {"unsigned char", type_of<unsigned char>},
      {"short", type_of<short>},
      {"unsigned short", type_of<unsigned short>},
      {"int", type_of<int>},
      {"unsigned int", type_of<unsigned>},
      {"long", type_of<long>},
      {"unsigned long", type_of<unsigned long>},
      {"long long", type_of<long long>},
      {"unsigned long long", type_of<unsigned long long>},
      {"float", type_of<float>},
      {"double", type_of<double>}};
  // The last two are a pointer to an array, and one to a function.
  if (name.ends_with('*') || name.ends_with(']') || name.ends_with(')'))
    return {Kind::pointer, true, sizeof(void*), alignof(void*)};
  const auto found = numbers.find(name);
  return found == numbers.end()
             ? Type{}
             : Type{found->second->kind, true, found->second->size, found->second->alignment};
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  const bool has_it = text.ends_with(suffix);
  if (has_it) text.remove_suffix(suffix.size());
  return has_it;
}

}  // namespace

bool read_signature(code::Kernel& kernel) {
  const auto& actual = kernel.code->summary().kernels.at(kernel.symbol).parameters;
  const auto names = mangled_parameters(kernel.symbol);
  kernel.parameters.assign(actual.size(), {});
  kernel.is_typed = actual.empty() || (names && names->size() == actual.size());
  bool is_whole = kernel.is_typed;
  for (std::size_t i = 0; i < actual.size() && kernel.is_typed; ++i) {
    std::string_view name = (*names)[i];
    kernel.spellings.push_back(const_first((*names)[i]));
    Parameter& parameter = kernel.parameters[i];
    parameter.type = type_named(name);
    if (parameter.type.size != actual[i].bytes) parameter.type = {.size = actual[i].bytes};
    if (take_suffix(name, "*")) {
      take_suffix(name, " volatile");
      parameter.points_to_const = take_suffix(name, " const");
      parameter.pointee = type_named(name);
    }
    const Type& innermost =
        parameter.type.kind == Kind::pointer ? parameter.pointee : parameter.type;
    is_whole = is_whole && (innermost.kind != Kind::nothing || name == "void");
  }
  return is_whole;
}

}  // namespace holdfast::detail::compile
