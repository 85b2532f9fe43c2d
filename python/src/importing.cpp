#include "importing.hpp"

#include "api/import.hpp"
#include "api/located.hpp"
#include "captures.hpp"
#include "code/stated.hpp"
#include "cuda/foreign.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "import/read.hpp"
#include "reader.hpp"

namespace holdfast::detail::python {
namespace {

/// A `_compiled.Code`, for use without the lock.
struct FrameworkCode {
  explicit FrameworkCode(nb::handle code)
      : owner(lifetime::guarded(refer_to(nb::object(code.attr("owner"))))),
        ptx(text_of(code.attr("ptx"))) {
    const auto bytes = nb::cast<nb::bytes>(code.attr("cubin"));
    cubin.assign(bytes.c_str(), bytes.size());
  }
  void give_to(code::Kernel& kernel, const compile::LoadedModule& module) const {
    kernel.owner = owner;
    if (!ptx.empty())
      compile::place_if_there(
          kernel, compile::code_from_both(cubin, ptx, module, cuda::current_architecture()));
  }

  Owner owner;
  std::string ptx;
  std::string cubin;
};

/// Records nothing. It is there for the work that must come before each replay.
class Drawing final : public Closure {
 public:
  Drawing(nb::handle recording, Where where)
      : recording_(lifetime::guarded(refer_to(recording))), where_(where) {}

 private:
  void call(const Slot* /*slots*/, Exchange& exchange) override {
    exchange.result = recording_;
    draw_before_replays(exchange, recording_->get(), where_);
  }
  ReferencePointer recording_;
  Where where_;
};

class Import {
 public:
  Import(nb::handle arguments, const nb::kwargs& keywords)
      : reader_(shares_, here()),
        survey_(call_python(helper("_importing", "Survey"), arguments, keywords)) {
    for (const auto& [name, value] : keywords) {
      if (const std::optional<Region> memory = reader_.try_region(value))
        tie(text_of(name), *memory, dimensions_in(value, where()));
    }
    for (const nb::handle array : survey_.attr("other_arrays")) {
      try {
        tie({}, reader_.region(array));
      } catch (const GraphError&) {
        continue;  // it is refused if the GPU uses it
      }
    }
  }

  [[nodiscard]] nb::handle survey() const { return survey_; }
  [[nodiscard]] Where where() const { return reader_.where; }

  GraphObject finish(cudaGraph_t raw, std::shared_ptr<const cuda::Graph> owned) && {
    read_extents();
    const auto kept = std::make_shared<Keepers>();
    Graph graph = unlocked([&] {
      return api::at(where(), [&] {
        const cuda::ContextPointer context = cuda::Context::current();
        const cuda::Scope scope(*context);
        import::RawGraph read = import::read_graph(
            raw, std::move(owned), {.complete = std::bind_front(&Import::complete, this)});
        read.mapping_at = [this, driver = read.mapping_at](import::Address address) {
          return mapping_at(address, driver(address));
        };
        read.advice = "Pass the array that has it as an argument";
        read.owner = std::make_shared<const std::array<Owner, 2>>(
            std::array<Owner, 2>{read.owner, lifetime::guarded(kept)});
        return api::graph_of(read, ties_, context->architecture(), where());
      });
    });
    for (const auto& [begin, extent] : extents_) {
      if (const auto keepers = extent.keepers.lock()) own(*keepers, extent.holders);
    }
    own(*kept, nb::object(survey_.attr("held")));
    return GraphObject(with_drawing(std::move(graph)), std::move(shares_));
  }

 private:
  /// An `_importing.Extent`.
  struct Extent {
    import::Mapping mapping;
    bool is_free;
    nb::object holders;
    std::weak_ptr<Keepers> keepers{};  // that the graph has, if it uses this memory
  };

  void tie(std::string name, const Region& memory, Dimensions dimensions = {}) {
    if (!ir::is_external(memory))
      core::fail(where(),
                 "a buffer has memory only in an exec; pass arrays, or run.memory(buffer)");
    ties_.push_back({std::move(name), memory, std::move(dimensions)});
  }

  void read_extents() {
    using enum import::Lifetime;
    for (const nb::handle one : call_python(survey_.attr("extents"))) {
      const std::string kind = text_of(one.attr("kind"));
      const auto begin = nb::cast<import::Address>(one.attr("begin"));
      extents_.emplace(
          begin,
          Extent{{.begin = begin,
                  .bytes = nb::cast<import::Address>(one.attr("end")) - begin,
                  .lifetime = kind == "temporary" ? inside
                              : kind == "pool"    ? unknown
                                                  : longer,
                  .problem =
                      kind == "stray"
                          ? "is in a framework's pool, and belongs to no array that can be found"
                          : ""},
                 kind == "free",
                 one.attr("holders")});
    }
  }

  std::optional<import::Mapping> mapping_at(import::Address address,
                                            std::optional<import::Mapping> known) {
    auto next = extents_.upper_bound(address);
    if (next == extents_.begin() ||
        address - std::prev(next)->first >= std::prev(next)->second.mapping.bytes) {
      if (!known) return known;
      // What is left of an allocation must not take in the arrays that are in it.
      import::Address end = known->begin + known->bytes;
      if (next != extents_.end()) end = std::min(end, next->first);
      if (next-- != extents_.begin())
        known->begin = std::max(known->begin, next->first + next->second.mapping.bytes);
      known->is_piece = std::exchange(known->bytes, end - known->begin) > end - known->begin;
      return known;
    }
    Extent& extent = std::prev(next)->second;
    if (extent.is_free) return std::nullopt;
    import::Mapping found = extent.mapping;
    found.space = known ? known->space : Space::host;
    found.allocation = known ? known->allocation : 0;
    found.is_piece = known && known->bytes > found.bytes;
    if (!found.problem.empty()) return found;
    std::shared_ptr<Keepers> keepers = extent.keepers.lock();
    if (!keepers) extent.keepers = keepers = lifetime::guarded(std::make_shared<Keepers>());
    found.owner = keepers;
    return found;
  }

  void complete(code::Kernel& kernel, CUfunction function, CUkernel handle) const {
    std::optional<FrameworkCode> code;
    in_python(where(), [&] {
      const nb::object found = call_python(
          survey_.attr("code_of"), reinterpret_cast<std::uintptr_t>(function), kernel.symbol);
      if (found.is_none()) return;
      code.emplace(found);
      if (code->ptx.empty()) kernel.notes.push_back(text_of(found.attr("why_no_ptx")));
    });
    if (code) code->give_to(kernel, cuda::module_of(function, handle, nullptr));
  }

  void own(Keepers& keepers, nb::handle holders) const {
    for (const nb::handle holder : holders) {
      const nb::object lent = call_python(helper("_frameworks", "lend"), holder);
      keepers.push_back(lent.is_none() ? refer_to(holder)
                                       : reader_.own(nb::object(lent.attr("anchor")), lent));
    }
  }

  [[nodiscard]] Graph with_drawing(Graph graph) const {
    const nb::object recording = survey_.attr("drawing");
    if (recording.is_none()) return graph;
    const std::shared_ptr<Closure> closure = std::make_shared<Drawing>(recording, where());
    return unlocked([&] {
      const Builder builder(Order::inferred);
      const bool only_reads = true;
      // With a count of 0, a capture may record nothing.
      builder.capture({.taken = closure, .only_reads = &only_reads, .where = where()},
                      std::array{Argument(value_of(0))});
      builder.subgraph(graph, {}, where());
      return builder.build(where());
    });
  }

  Shares shares_;
  Reader reader_;
  nb::object survey_;
  std::vector<import::TiedMemory> ties_;
  std::map<import::Address, Extent> extents_;
};

const Type* number_of_size(bool is_float, std::size_t size) {
  if (is_float) return size == sizeof(float) ? type_of<float> : type_of<double>;
  return size == 1   ? type_of<std::int8_t>
         : size == 2 ? type_of<std::int16_t>
         : size == 4 ? type_of<std::int32_t>
                     : type_of<std::int64_t>;
}

}  // namespace

GraphObject from_capture(nb::handle function, const nb::args& arguments,
                         const nb::kwargs& keywords) {
  require_function(function, here());
  Import import(arguments, keywords);
  const Where where = import.where();
  std::optional<nb::python_error> raised;
  const auto work = [&](cudaStream_t stream) {
    const unsigned long long context = cuda::Context::current()->id();
    in_python(where, [&] {
      try {
        const nb::object problem =
            call_python(import.survey().attr("record"), function, context,
                        reinterpret_cast<std::uintptr_t>(stream), mover_into(stream, where));
        if (!problem.is_none()) core::fail(where, text_of(problem));
      } catch (nb::python_error& error) {
        raised.emplace(std::move(error));
      }
    });
    return cudaSuccess;
  };
  std::shared_ptr<const cuda::Graph> captured;
  try {
    captured = unlocked(
        [&] { return api::at(where, [&] { return import::capture(work, false, where); }); });
  } catch (const Error&) {
    if (!raised) throw;  // else the function's own error says more
  }
  if (raised) throw std::move(*raised);  // NOLINT(misc-throw-by-value-catch-by-reference)
  return std::move(import).finish(captured->get(), captured);
}

GraphObject from_native(nb::handle graph, const nb::kwargs& arrays) {
  Import import(nb::tuple(), arrays);
  const nb::object handle = blaming(
      import.where(), [&] { return call_python(import.survey().attr("handle_of"), graph); });
  return std::move(import).finish(static_cast<cudaGraph_t>(address_from(handle)), nullptr);
}

KernelObject kernel_from(nb::handle code, nb::handle types, Where where) {
  const FrameworkCode found(code);
  auto* const function = static_cast<CUfunction>(address_from(code.attr("function")));
  code::Kernel kernel{.name = text_of(code.attr("name")), .symbol = text_of(code.attr("symbol"))};
  std::vector<analysis::ParameterSummary> actual;
  unlocked([&] {
    api::at(where, [&] {
      const cuda::Scope scope(*cuda::Context::current());
      if (function != nullptr) {
        kernel = cuda::describe_loaded(function, nullptr);
        found.give_to(kernel, cuda::module_of(function, nullptr, nullptr));
      } else if (const auto own = compile::code_from_both(found.cubin, found.ptx, {},
                                                          cuda::current_architecture())) {
        kernel.place_in(own);
      } else {
        core::fail<CompileError>(where, "the code of ", kernel.name, " cannot be read");
      }
    });
  });
  for (const Parameter& parameter : kernel.parameters) actual.push_back({parameter.type.size});
  if (kernel.code) actual = kernel.code->summary().kernels.at(kernel.symbol).parameters;
  kernel.parameters.clear();
  for (const nb::handle type : types) {
    const std::size_t i = kernel.parameters.size();
    const analysis::ParameterSummary known =
        i < actual.size() ? actual[i] : analysis::ParameterSummary{};
    const bool is_float =
        type.is(&PyFloat_Type) ||
        (type.is(&PyLong_Type) && known.sort == analysis::ParameterSummary::Sort::floating);
    Parameter& parameter = kernel.parameters.emplace_back(
        is_float || type.is(&PyLong_Type) ? Parameter{*number_of_size(is_float, known.bytes)}
                                          : parameter_from(type, where));
    // If it is written after all, its code shows that.
    parameter.points_to_const =
        parameter.type.kind == Kind::pointer && kernel.code && !known.is_base_of_store;
    kernel.spellings.push_back(core::spell(parameter.type));
  }
  if (const std::string why = code::disagreement(kernel.parameters, actual); !why.empty())
    core::fail(where, "these arguments do not suit kernel ", kernel.name, ": ", why);
  return KernelObject(
      Internals::make<Kernel>(std::make_shared<const code::Kernel>(std::move(kernel))));
}

}  // namespace holdfast::detail::python
