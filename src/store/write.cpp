#include <gsl/narrow>

#include <algorithm>

#include "compile/foreign/portable.hpp"
#include "core/limits.hpp"
#include "core/overloaded.hpp"
#include "core/parallel.hpp"
#include "cuda/driver.hpp"
#include "store/description.hpp"
#include "store/unsavable.hpp"
#include "store/vocabulary.hpp"

namespace holdfast::detail::store {
namespace {

using flatbuffers::Offset;
using ir::Id;

template <class Enum>
Enum number_in(const auto& table, const auto& entry) {
  const auto found = std::ranges::find(table, entry);
  Ensures(found != table.end());
  return static_cast<Enum>(found - table.begin());
}

/// One of the graph's lists, whose entries are made when they are first mentioned.
template <class Key, class Entry>
struct Numbered {
  template <class Make>
  Id number(const Key& key, const Make& make) {
    if (const auto known = numbers.find(key); known != numbers.end()) return known->second;
    const Entry made = make();
    entries.push_back(made);
    return numbers[key] = gsl::narrow<Id>(entries.size() - 1);
  }

  std::map<Key, Id> numbers;
  std::vector<Entry> entries;
};

/// C++ leaves the order of a call's arguments open, and the bytes must not depend on the compiler.
/// So no call has two arguments that add to the file.
class Writer {
 public:
  explicit Writer(const ir::Recording& recording) : recording_(recording), ports_(recording) {}

  Contents run() && {
    compile_all();
    const auto buffers =
        list(ports_.buffers().size(), [&](Id id) { return buffer(ports_.buffers()[id]); });
    const auto params = list(recording_.params.size(), [&](Id id) { return param(id); });
    std::vector<ir::Alias> all_aliases = recording_.aliases;
    all_aliases.insert(all_aliases.end(), ports_.aliases().begin(), ports_.aliases().end());
    const auto aliases = list(all_aliases.size(), [&](Id id) { return alias(all_aliases[id]); });
    const auto nodes = list(recording_.nodes.size(), [&](Id id) { return node(id); });
    const auto scopes =
        list(recording_.scopes.size(), [&](Id id) { return scope(recording_.scopes[id]); });
    std::vector<std::uint64_t> sizes;
    for (const Piece& piece : data_.entries) sizes.push_back(piece.size);
    out_.Finish(fb::CreateGraphDirect(out_, &files_.entries, &types_.entries, &values_.entries,
                                      &arithmetic_.entries, &windows_.entries, &views_.entries,
                                      &sizes, &codes_.entries, &kernels_.entries, &shapes_.entries,
                                      &buffers, &params, &aliases, &nodes, &scopes));
    require_room(0);
    const auto bytes = std::make_shared<const flatbuffers::DetachedBuffer>(out_.Release());
    return {{{bytes, bytes->data()}, bytes->size()}, std::move(data_.entries)};
  }

 private:
  /// Other GPUs' code, and that with lines, side by side.
  void compile_all() const {
    std::set<const code::Code*> all;
    for (const ir::Node& one : recording_.nodes) {
      if (const auto launch = one.operation->means<ir::Launch>())
        all.insert(launch->kernel.code.get());
    }
    const std::vector codes(all.begin(), all.end());
    const code::Architecture gpu = codes.empty() ? 0 : cuda::current_architecture();
    core::in_parallel(codes.size(), [&](std::size_t i) { compile::portable(*codes[i], gpu); });
  }

  void require_room(std::size_t bytes) const {
    if (out_.GetSize() + bytes > core::limits::description_bytes)
      refuse_file("its description is larger than the limit of ",
                  core::byte_size(core::limits::description_bytes));
  }

  template <class Make>
  std::vector<std::invoke_result_t<Make, Id>> list(std::size_t count, const Make& make) {
    std::vector<std::invoke_result_t<Make, Id>> made;
    for (Id id = 0; id < count; ++id, require_room(0)) made.push_back(make(id));
    return made;
  }

  Offset<flatbuffers::String> text(std::string_view words) {
    require_room(words.size());
    return out_.CreateString(words.data(), words.size());
  }
  Offset<flatbuffers::String> text_if_any(std::string_view words) {
    return words.empty() ? 0 : text(words);
  }
  Offset<flatbuffers::Vector<std::uint8_t>> bytes(std::string_view all) {
    require_room(all.size());
    return out_.CreateVector(reinterpret_cast<const std::uint8_t*>(all.data()), all.size());
  }
  template <class T>
  Offset<flatbuffers::Vector<T>> numbers_if_any(const std::vector<T>& all) {
    return all.empty() ? 0 : out_.CreateVector(all);
  }
  template <class Range>
  auto texts(const Range& all) {
    std::vector<Offset<flatbuffers::String>> made;
    for (const std::string& one : all) made.push_back(text(one));
    return out_.CreateVector(made);
  }

  fb::Place place(Where where) {
    const std::string_view path = where.file_name(), file = path.substr(path.rfind('/') + 1);
    return {files_.number(file, [&] { return text(file); }), where.line()};
  }

  Offset<fb::Name> name(const ir::Named& entry) {
    if (entry.name.empty() && entry.subgraph == ir::none) return 0;
    return fb::CreateName(out_, text_if_any(entry.name), entry.subgraph);
  }

  Id type(const Type& own) {
    if (const auto known = types_seen_.find(&own); known != types_seen_.end()) return known->second;
    const std::string spelled = core::spell(own);
    return types_seen_[&own] = types_.number(
               {spelled, own.kind, own.size, own.alignment, own.fields[0], own.fields[1]}, [&] {
                 std::vector<std::uint8_t> fields;
                 for (unsigned long long word : own.fields) {
                   for (int i = 0; i < holdfast_fields_in_word; ++i, word >>= holdfast_field_bits)
                     fields.push_back(word & holdfast_unknown_field);
                 }
                 while (!fields.empty() && fields.back() == holdfast_no_field) fields.pop_back();
                 return fb::CreateTypeDirect(out_, spelled.c_str(),
                                             number_in<fb::Kind>(kinds, own.kind), own.size,
                                             own.alignment, &fields);
               });
  }

  /// `holder` describes what has it.
  Id value(const Value& own, const std::function<std::string()>& holder) {
    const std::string_view object(static_cast<const char*>(own.object.get()), own.type->size);
    const Id its_type = type(*own.type);
    return values_.number({its_type, object}, [&] {
      if (finder_.finds_any(*own.type, object.data(), object.size()))
        refuse_file(holder(), " has an address of this process in ", describe(recording_, own),
                    "; pass a buffer instead");
      return fb::CreateValue(out_, its_type, bytes(object));
    });
  }

  Id arithmetic(const ir::Derived& derived) {
    return arithmetic_.number(&derived, [&] {
      return fb::Arithmetic{number_in<fb::Sign>(signs, derived.operation),
                            number_in<fb::Result>(results, derived.result),
                            operand(derived.operands[0]), operand(derived.operands[1]),
                            place(derived.where)};
    });
  }

  Id window(const ir::Window* own) {
    if (own == nullptr) return ir::none;
    return windows_.number(own, [&] {
      const std::vector steps = list(own->steps.size(), [&](std::size_t i) {
        return fb::Narrowing{type(*own->steps[i].element), own->steps[i].is_cast,
                             operand(own->numbers[2 * i]), operand(own->numbers[2 * i + 1]),
                             place(own->steps[i].where)};
      });
      return fb::CreateWindowDirect(out_, own->extent, &steps);
    });
  }

  Id view(const ir::View& stated) {
    const ir::View own = ports_.moved(stated);
    const Id element = own.element != nullptr ? type(*own.element) : ir::none;
    const Id its_window = window(own.window.get());
    return views_.number({own.buffer, own.offset, own.bytes, element, its_window, own.use}, [&] {
      return fb::View(own.offset, own.bytes, own.buffer, element, its_window,
                      number_in<fb::Use>(uses, own.use));
    });
  }

  fb::Operand operand(const ir::Operand& own) {
    return core::match(
        own,
        [&](const Value& one) {
          if (core::same_type(*one.type, *type_of<ElementIndex>))
            return fb::Operand(fb::From::element_index, 0);
          return fb::Operand(fb::From::value, value(one, [&] {
                               return node_ != ir::none ? describe_node(recording_, node_)
                                                        : "a window";
                             }));
        },
        [&](const ir::View& one) { return fb::Operand(fb::From::view, view(one)); },
        [&](ir::ParamUse use) { return fb::Operand(fb::From::param, use.param); },
        [&](const ir::DerivedPointer& one) {
          return fb::Operand(fb::From::arithmetic, arithmetic(*one));
        });
  }

  Offset<fb::Image> image(const compile::PortableCode::Image& own) {
    const std::array words{text_if_any(own.ptx), text_if_any(own.assembler),
                           text_if_any(own.target), text_if_any(own.obstacle)};
    return fb::CreateImage(out_, gsl::narrow<std::uint32_t>(own.gpu), words[0], bytes(own.cubin),
                           own.contracts, words[1], words[2], words[3]);
  }

  Id code(const code::Code& own, const std::string& user) {
    return codes_.number(&own, [&] {
      const auto portable = compile::portable(own, cuda::current_architecture());
      if (portable->images.empty())
        refuse_file("the code of ", user, " runs on no GPU; does it have to be linked?");
      const auto images = out_.CreateVector(
          list(portable->images.size(), [&](Id i) { return image(portable->images[i]); }));
      std::vector<Offset<fb::Variable>> variables;
      for (const auto& [symbol, first] : first_values_of(own, finder_)) {
        const auto its_symbol = text(symbol);
        variables.push_back(fb::CreateVariable(out_, its_symbol, bytes(first)));
      }
      const auto with_lines = text_if_any(portable->ptx_with_lines);
      const auto constants = texts(portable->const_variables);
      return fb::CreateCode(out_, images, with_lines, constants, out_.CreateVector(variables));
    });
  }

  Id kernel(const code::Kernel& own) {
    return kernels_.number(&own, [&] {
      const Id its_code = code(*own.code, describe_node(recording_, node_));
      const auto parameters = out_.CreateVectorOfStructs(list(own.parameters.size(), [&](Id i) {
        const Parameter& one = own.parameters[i];
        return fb::Parameter{i < own.multiples.size() ? own.multiples[i] : 1, type(one.type),
                             type(one.pointee), one.points_to_const};
      }));
      const auto fields = out_.CreateVectorOfStructs(list(own.fields.size(), [&](Id i) {
        return fb::Field(own.fields[i].offset, gsl::narrow<Id>(own.fields[i].parameter),
                         own.fields[i].has_bias);
      }));
      const std::array words{text(own.name), text(own.symbol)};
      return fb::CreateKernel(out_, words[0], its_code, words[1], parameters, texts(own.spellings),
                              fields,
                              own.rules == own.code->summary().kernels.at(own.symbol).rules);
    });
  }

  Id shape(const ir::LaunchShape& own) {
    const ir::Geometry& fixed = own.constant;
    std::vector<std::pair<std::uint64_t, Id>> extents;
    for (const auto& triple : {fixed.grid, fixed.block, fixed.cluster}) {
      for (const unsigned number : triple) extents.emplace_back(number, ir::none);
    }
    extents.emplace_back(fixed.shared_bytes, ir::none);
    for (std::size_t i = 0; own.varying && i < extents.size(); ++i)
      extents[i] = {own.varying->extents.at(i).value, own.varying->extents.at(i).operand};
    const bool covers = own.varying ? own.varying->covers : fixed.covers;
    return shapes_.number({extents, covers, fixed.cooperative}, [&] {
      const std::vector all = list(
          extents.size(), [&](Id i) { return fb::Extent(extents[i].first, extents[i].second); });
      return fb::CreateShapeDirect(out_, &all, covers, fixed.cooperative);
    });
  }

  Id data(const ir::Buffer& own) {
    if (!own.initial || own.bytes == 0) return ir::none;
    return data_.number({own.initial.get(), own.bytes}, [&] {
      if (finder_.finds_any(*own.element, own.initial.get(), own.bytes))
        refuse_file("the buffer ",
                    own.name.empty() ? "from " + core::place(own.where) : core::in_quotes(own.name),
                    " was given an address of this process");
      return Piece{own.initial, own.bytes};
    });
  }

  Offset<fb::Buffer> buffer(const ir::Buffer& own) {
    const code::Variable* const variable =
        own.origin ? std::get<ir::Global>(own.origin->is).get() : nullptr;
    const auto its_name = name(own);
    const fb::Place at = place(own.where);
    const std::array ids{type(*own.element), data(own), own.source ? view(*own.source) : ir::none,
                         window(own.window.get()),
                         variable != nullptr ? code(*variable->code, variable->name) : ir::none};
    const auto dimensions =
        numbers_if_any(std::vector<std::uint64_t>(own.shape.begin(), own.shape.end()));
    return fb::CreateBuffer(out_, its_name, &at, own.namesakes,
                            number_in<fb::Storage>(storages, own.storage), own.space == Space::host,
                            own.read_only, ids[0], own.bytes, dimensions, own.alignment, ids[1],
                            ids[2], ids[3], ids[4],
                            variable != nullptr ? text(variable->symbol) : 0, own.origin_offset);
  }

  Offset<fb::Param> param(Id id) {
    const auto its_name = name(recording_.params[id]);
    const fb::Place at = place(recording_.params[id].where);
    return fb::CreateParam(out_, its_name, &at, value(recording_.initial_values[id], [&] {
                             return describe(recording_, ir::ParamUse{id});
                           }));
  }

  Offset<fb::Alias> alias(const ir::Alias& own) {
    const fb::Operand target =
        std::visit([&](const auto& one) { return operand(one); }, own.target);
    return fb::CreateAlias(out_, name(own), &target);
  }

  Offset<fb::Node> node(Id id) {
    const ir::Node& own = recording_.nodes[node_ = id];
    const ir::Operation& operation = *own.operation;
    const auto launch = operation.means<ir::Launch>();
    const auto formula = operation.means<ir::Formula>();
    const auto its_name = name(own);
    const fb::Place at = place(operation.where);
    const auto operands = out_.CreateVectorOfStructs(
        list(operation.operands.size(), [&](Id i) { return operand(operation.operands[i]); }));
    const std::array lists{
        numbers_if_any(own.after),
        numbers_if_any(list(own.declared.size(), [&](Id i) { return view(own.declared[i]); })),
        numbers_if_any(
            list(operation.bodies.size(), [&](Id i) { return operation.bodies[i].scope; }))};
    const std::array ids{launch ? kernel(launch->kernel) : 0, launch ? shape(launch->shape) : 0};
    const std::array words{text_if_any(formula ? formula->lambda : ""),
                           text_if_any(operation.stays)};
    const auto* const copy = std::get_if<ir::Copy2D>(&operation.kind);
    const auto [width, height, to_pitch, from_pitch] =
        copy != nullptr ? copy->rectangle : ir::Rectangle{};
    const fb::Rectangle rectangle(width, height, to_pitch, from_pitch);
    const fb::Range inlined =
        own.inlined ? fb::Range(own.inlined->first, own.inlined->count) : fb::Range();
    return fb::CreateNode(out_, its_name, &at,
                          launch ? fb::Work::kernel : number_in<fb::Work>(works, operation.title()),
                          operands, lists[0], lists[1], own.priority, ids[0], ids[1], words[0],
                          copy != nullptr ? &rectangle : nullptr, lists[2],
                          own.inlined ? &inlined : nullptr, operation.is_imported,
                          operation.may_signal, words[1]);
  }

  Offset<fb::Scope> scope(const ir::Scope& own) {
    const std::vector strands = list(own.strands.size(), [&](Id i) {
      return fb::CreateStrandDirect(out_, gsl::narrow<Id>(own.strands[i].end),
                                    &own.strands[i].after);
    });
    return fb::CreateScopeDirect(out_, own.order == Order::manual, &own.sequence, &strands);
  }

  using TypeKey =
      std::tuple<std::string, Kind, std::size_t, std::size_t, std::uint64_t, std::uint64_t>;
  using ShapeKey = std::tuple<std::vector<std::pair<std::uint64_t, Id>>, bool, bool>;

  const ir::Recording& recording_;
  Ports ports_;
  AddressFinder finder_{ports_};
  flatbuffers::FlatBufferBuilder out_;
  Id node_ = ir::none;  // that is being written
  std::map<const Type*, Id> types_seen_;
  Numbered<std::string_view, Offset<flatbuffers::String>> files_;
  Numbered<TypeKey, Offset<fb::Type>> types_;
  Numbered<std::pair<Id, std::string_view>, Offset<fb::Value>> values_;
  Numbered<const ir::Derived*, fb::Arithmetic> arithmetic_;
  Numbered<const ir::Window*, Offset<fb::Window>> windows_;
  Numbered<std::tuple<Id, std::size_t, std::size_t, Id, Id, ir::Use>, fb::View> views_;
  Numbered<std::pair<const void*, std::size_t>, Piece> data_;
  Numbered<const code::Code*, Offset<fb::Code>> codes_;
  Numbered<const code::Kernel*, Offset<fb::Kernel>> kernels_;
  Numbered<ShapeKey, Offset<fb::Shape>> shapes_;
};

}  // namespace

Contents contents_of(const ir::Recording& recording) {
  refuse_unsavable(recording);
  return Writer(recording).run();
}

}  // namespace holdfast::detail::store
