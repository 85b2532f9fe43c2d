#include "compile/signature.hpp"

#include "compile/names.hpp"

namespace holdfast::detail::compile {
namespace {

/// CUDA's vectors and small numbers, whose layout is known from the name.
std::optional<Type> cuda_type_named(std::string_view name) {
  struct Number {
    std::string_view name;
    std::size_t size;
    int field;
  };
  constexpr Number numbers[] = {
      {"char", 1, holdfast_int8},          {"uchar", 1, holdfast_uint8},
      {"short", 2, holdfast_int8 + 1},     {"ushort", 2, holdfast_uint8 + 1},
      {"int", 4, holdfast_int8 + 2},       {"uint", 4, holdfast_uint8 + 2},
      {"long", 8, holdfast_int8 + 3},      {"ulong", 8, holdfast_uint8 + 3},
      {"longlong", 8, holdfast_int8 + 3},  {"ulonglong", 8, holdfast_uint8 + 3},
      {"float", 4, holdfast_float},        {"double", 8, holdfast_double},
      {"__half", 2, holdfast_half},        {"__nv_bfloat16", 2, holdfast_bfloat16},
      {"__nv_fp8_e4m3", 1, holdfast_e4m3}, {"__nv_fp8_e5m2", 1, holdfast_e5m2},
      {"__nv_fp8_e8m0", 1, holdfast_e8m0}};
  for (const auto& [stem, size, field] : numbers) {
    const std::string_view rest = name.substr(std::min(stem.size(), name.size()));
    if (!name.starts_with(stem) || rest.size() > 1 ||
        rest.find_first_not_of("1234") != std::string_view::npos)
      continue;
    const std::size_t count = rest.empty() ? 1 : static_cast<std::size_t>(rest[0] - '0');
    return *core::make_type(
        name, Kind::record, count * size,
        count == 3 ? size : std::min<std::size_t>(count * size, 16), {},
        std::vector(stem.starts_with("__") ? 1 : count, static_cast<holdfast_field>(field)));
  }
  return std::nullopt;
}

/// Void for a class of the user's.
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
             ? cuda_type_named(name).value_or(Type{})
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
    const std::size_t rows = name.ends_with(']') ? name.rfind(" (*) [") : std::string_view::npos;
    if (rows != std::string_view::npos) name = name.substr(0, rows);
    if (rows != std::string_view::npos || take_suffix(name, "*")) {
      take_suffix(name, " volatile");
      parameter.points_to_const = take_suffix(name, " const");
      parameter.pointee = type_named(name);
    }
    const Type& innermost =
        parameter.type.kind == Kind::pointer ? parameter.pointee : parameter.type;
    // Only a compiler can say that a class with a name of CUDA's is CUDA's.
    is_whole = is_whole && ((innermost.kind != Kind::nothing && innermost.kind != Kind::record) ||
                            name == "void");
  }
  return is_whole;
}

}  // namespace holdfast::detail::compile
