#include "store/tables.hpp"

#include <algorithm>
#include <bit>

#include "compile/foreign/portable.hpp"
#include "core/limits.hpp"
#include "core/overloaded.hpp"
#include "core/parallel.hpp"
#include "cuda/driver.hpp"

namespace holdfast::detail::store {
namespace {

void check_against_code(const code::Kernel& kernel,
                        std::span<const analysis::ParameterSummary> actual) {
  std::size_t next = actual.size(), bytes = 0;
  const auto is = [&](Kind kind) {
    if (next >= kernel.parameters.size()) return false;
    const Type& type = kernel.parameters[next++].type;
    return type.kind == kind && type.size == sizeof(void*);
  };
  for (const rewrite::PointerField& field : kernel.fields) {
    const std::size_t size = entry_of(actual, field.parameter).bytes;
    require(size >= sizeof(void*) && field.offset <= size - sizeof(void*) && is(Kind::pointer) &&
                (!field.has_bias || is(Kind::signed_integer)),
            "a pointer is not inside its parameter");
  }
  require(next == kernel.parameters.size() && kernel.spellings.size() == actual.size(),
          "a kernel has other parameters than its code");
  for (std::size_t i = 0; i < actual.size(); ++i) {
    require(kernel.parameters[i].type.size == actual[i].bytes,
            "a kernel has other parameters than its code");
    bytes += actual[i].bytes;
  }
  require(bytes <= core::limits::argument_bytes,
          "a kernel's arguments are larger than CUDA allows");
}

}  // namespace

Tables::Tables(const Contents& contents, Where where)
    : graph(*fb::GetGraph(contents.description.bytes.get())), left_(contents.description.size) {
  files_ =
      list(graph.files(), [&](auto* one) { return core::interned(core::printable(text(one))); });
  types_ = list(graph.types(), [&](auto* one) { return core::lasting(read_type(*one)); });
  values_ = list(graph.values(), [&](const fb::Value* one) {
    const auto object = std::make_shared<const std::string>(bytes(one->bytes()));
    require(object->size() == type(one->type())->size, "a value has another size than its type");
    require(type(one->type())->kind != Kind::boolean || (*object)[0] == 0 || (*object)[0] == 1,
            "a bool is neither true nor false");
    return Value{type(one->type()), Owner(object, object->data())};
  });
  for (const fb::Arithmetic* one : *graph.arithmetic()) add_arithmetic(*one);
  windows_ = list(graph.windows(),
                  [&](auto* one) { return std::make_shared<const ir::Window>(read_window(*one)); });
  read_codes(where);
  kernels_ = list(graph.kernels(), [&](auto* one) {
    return std::make_shared<const code::Kernel>(read_kernel(*one));
  });
}

void Tables::spend(std::size_t bytes) {
  require(bytes <= left_, "it shares parts of its description");
  left_ -= bytes;
}

std::string Tables::text(const flatbuffers::String* stored) {
  if (stored == nullptr) return {};
  spend(stored->size());
  return stored->str();
}

std::string Tables::bytes(const flatbuffers::Vector<std::uint8_t>* stored) {
  if (stored == nullptr) return {};
  spend(stored->size());
  return {reinterpret_cast<const char*>(stored->data()), stored->size()};
}

ir::Named Tables::name(const fb::Name* stored) {
  if (stored == nullptr) return {};
  require(stored->subgraph() == ir::none ||
              (stored->subgraph() < graph.nodes()->size() &&
               graph.nodes()->Get(stored->subgraph())->inlined() != nullptr),
          "something is in a subgraph that does not exist");
  return {text(stored->text()), stored->subgraph()};
}

Type Tables::read_type(const fb::Type& stored) {
  Type made{.kind = entry_of(kinds, stored.kind()),
            .size = stored.size(),
            .alignment = stored.alignment(),
            .name = core::interned(core::printable(text(stored.name())))};
  const std::string fields = bytes(stored.fields());
  constexpr std::size_t widest_number = 16;
  const bool is_sized = made.kind == Kind::boolean   ? made.size == 1
                        : made.kind == Kind::pointer ? made.size == sizeof(void*)
                        : made.kind == Kind::nothing || made.kind == Kind::record
                            ? made.size <= core::limits::buffer_bytes
                            : std::has_single_bit(made.size) && made.size <= widest_number;
  require(is_sized && std::has_single_bit(made.alignment) &&
              made.alignment <= core::limits::buffer_bytes &&
              fields.size() <= std::size(made.fields) * holdfast_fields_in_word,
          "a type is impossible");
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const auto field = static_cast<std::uint8_t>(fields[i]);
    require(field <= holdfast_e2m1 || field == holdfast_unknown_field, "a type is impossible");
    made.fields[i / holdfast_fields_in_word] |=
        std::uint64_t{field} << (i % holdfast_fields_in_word * holdfast_field_bits);
  }
  return made;
}

const Type* Tables::type(ir::Id index) const {
  const Type* const found = entry_of(types_, index);
  require(found->kind != Kind::nothing && found->size > 0, "something has no type");
  return found;
}

ir::Operand Tables::number(const fb::Operand& stored) const {
  switch (stored.from()) {
    case fb::From::value:
      return value(stored.index());
    case fb::From::param:
      require(stored.index() < graph.params()->size(), "it uses a param that it does not have");
      return ir::ParamUse{stored.index()};
    case fb::From::arithmetic:
      return entry_of(arithmetic_, stored.index());
    default:
      require(stored.from() == fb::From::element_index, "a number is missing");
      return value_of(ElementIndex{});
  }
}

const Type& Tables::type_of(const ir::Operand& number) const {
  if (const auto* use = std::get_if<ir::ParamUse>(&number))
    return *value(graph.params()->Get(use->param)->value()).type;
  const auto* plain = std::get_if<Value>(&number);
  return *(plain != nullptr ? plain->type : std::get<ir::DerivedPointer>(number)->result);
}

ir::Operand Tables::integer(const fb::Operand& stored) const {
  ir::Operand made = number(stored);
  require(core::is_integer(type_of(made)) && core::fundamental_name(type_of(made)),
          "an integer is missing");
  return made;
}

void Tables::add_arithmetic(const fb::Arithmetic& stored) {
  ir::Derived made{.result = entry_of(results, stored.result()),
                   .where = place(stored.place()),
                   .operation = entry_of(signs, stored.sign())};
  const bool is_real = made.result->kind == Kind::floating;
  require(!is_real || made.operation != '%', "it takes the remainder of a float");
  std::size_t height = 1;
  for (const fb::Operand* side : {&stored.left(), &stored.right()}) {
    made.operands.push_back(is_real ? number(*side) : integer(*side));
    require(core::fundamental_name(type_of(made.operands.back())).has_value(),
            "a number is missing");
    if (side->from() == fb::From::arithmetic)
      height = std::max(height, heights_[side->index()] + 1);
  }
  // A window's own arithmetic, and a subgraph's ties, add to what a builder allows.
  require(height <= core::limits::derive_nesting * (core::limits::subgraph_nesting + 1),
          "its arithmetic nests too deeply");
  heights_.push_back(height);
  arithmetic_.push_back(std::make_shared<const ir::Derived>(std::move(made)));
}

ir::Window Tables::read_window(const fb::Window& stored) {
  ir::Window made{stored.extent()};
  made.steps = list(stored.steps(), [&](const fb::Narrowing* step) {
    made.numbers.insert(made.numbers.end(), {integer(step->offset()), integer(step->count())});
    return Narrowing{type(step->element()), step->is_cast(), place(step->place())};
  });
  require(!made.steps.empty(), "a window has no size");
  return made;
}

std::shared_ptr<const ir::Window> Tables::window(ir::Id index) const {
  return index == ir::none ? nullptr : entry_of(windows_, index);
}

void Tables::read_codes(Where where) {
  constexpr std::uint32_t newest_gpu = 9999;
  std::vector stored = list(graph.codes(), [&](const fb::Code* one) {
    compile::PortableCode made{.ptx_with_lines = text(one->ptx_with_lines())};
    made.images = list(one->images(), [&](const fb::Image* image) {
      require(image->gpu() <= newest_gpu, "code is for no GPU");
      return compile::PortableCode::Image{static_cast<int>(image->gpu()),
                                          text(image->ptx()),
                                          bytes(image->cubin()),
                                          image->contracts(),
                                          text(image->assembler()),
                                          text(image->target()),
                                          core::printable(text(image->obstacle()))};
    });
    require(!made.images.empty(), "code is for no GPU");
    for (const auto& image : made.images) {
      if (std::max(image.ptx.size(), image.cubin.size()) > core::limits::source_bytes)
        refuse_file("its code is larger than the limit of ",
                    core::byte_size(core::limits::source_bytes));
    }
    for (std::string& symbol :
         list(one->const_variables(), [&](auto* symbol) { return text(symbol); }))
      made.const_variables.insert(std::move(symbol));
    const std::vector values = list(one->first_values(), [&](const fb::Variable* variable) {
      return std::pair(text(variable->symbol()), bytes(variable->bytes()));
    });
    return std::pair(std::move(made), std::map(values.begin(), values.end()));
  });
  codes_.resize(stored.size());
  const code::Architecture gpu = stored.empty() ? 0 : cuda::current_architecture();
  core::in_parallel(stored.size(), [&](std::size_t i) {
    codes_[i] =
        compile::code_from(std::move(stored[i].first), std::move(stored[i].second), gpu, where);
    const auto& variables = codes_[i]->summary().variables;
    for (const auto& [symbol, first] : codes_[i]->first_values())
      require(variables.contains(symbol) && variables.at(symbol).bytes == first.size(),
              "a variable is not in its code");
  });
}

code::Kernel Tables::read_kernel(const fb::Kernel& stored) {
  code::Kernel made{.name = core::printable(text(stored.name())), .symbol = text(stored.symbol())};
  made.parameters = list(stored.parameters(), [&](const fb::Parameter* one) {
    made.multiples.push_back(one->multiple());
    return Parameter{*entry_of(types_, one->type()), *entry_of(types_, one->pointee()),
                     one->points_to_const()};
  });
  if (std::ranges::all_of(made.multiples, [](std::int64_t one) { return one <= 1; }))
    made.multiples.clear();
  made.spellings = list(stored.spellings(), [&](auto* one) { return core::printable(text(one)); });
  made.fields = list(stored.fields(), [&](const fb::Field* one) {
    return rewrite::PointerField{one->parameter(), one->offset(), one->has_bias()};
  });
  const auto& whole = code(stored.code());
  const auto summary = whole->summary().kernels.find(made.symbol);
  if (summary == whole->summary().kernels.end())
    refuse_file("its code for sm_", whole->made_for(), " has no kernel ", made.name);
  check_against_code(made, summary->second.parameters);
  made.place_in(whole);
  if (!stored.follows_directives()) made.rules = {};
  return made;
}

}  // namespace holdfast::detail::store
