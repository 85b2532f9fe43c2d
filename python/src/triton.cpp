#include "triton.hpp"

#include <gsl/narrow>
#include <nanobind/stl/string.h>

#include "analysis/kernel_info.hpp"
#include "code/kernel.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "kernel/lift.hpp"

namespace holdfast::detail::python {
namespace {

/// Triton's pointers seldom say `const`. Those that provably are need no order among readers, and
/// take read-only arrays.
void infer_const(const ptx::Module& module, std::vector<Parameter>& parameters) {
  const ptx::Symbols symbols(module);
  const auto kernels = ptx::kernels_of(module);
  if (kernels.size() != 1) return;
  const kernel::FunctionPointer lifted = kernel::Lifter(symbols).lift(*kernels[0]);
  std::vector<bool> are_buffers;
  for (const Parameter& parameter : parameters)
    are_buffers.push_back(parameter.type.kind == Kind::pointer);
  if (!lifted->problem.empty() || lifted->parameters.size() != parameters.size()) return;
  const analysis::KernelInfo info(lifted, are_buffers);
  if (!info.untraced.empty() || !info.blind_spot.empty()) return;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!are_buffers[i] || info.writes[i] || parameters[i].points_to_const) continue;
    parameters[i].points_to_const = true;
    parameters[i].type.name = core::interned(core::cat("const ", parameters[i].type.name));
  }
}

}  // namespace

Shape TritonLaunch::shape(nb::handle given, const Reader& reader) const {
  Shape shape = nb::isinstance(given, helper("_values", "Shape")) ? reader.shape(given)
                                                                  : Shape{reader.dim(given)};
  const auto is = [](const Count& count, std::size_t value) {
    return !count.varying && count.bits == value;
  };
  const auto is_line = [&](const Dim& dim, std::size_t length) {
    return (is(dim.x, 1) || is(dim.x, length)) && is(dim.y, 1) && is(dim.z, 1);
  };
  if (shape.grid.counts_threads || !is_line(shape.block, threads) || !is_line(shape.cluster, 1) ||
      !(is(shape.shared_bytes, 0) || is(shape.shared_bytes, shared_bytes))) {
    core::fail(reader.where, "Triton compiled this kernel for blocks of ", threads, " threads and ",
               shared_bytes, " shared bytes; give only its grid, in programs");
  }
  shape.block = threads;
  shape.shared_bytes = shared_bytes;
  shape.cooperative = shape.cooperative || cooperative;
  return shape;
}

nb::tuple TritonLaunch::arguments(nb::tuple given, nb::handle premises, Where where) const {
  if (const std::size_t absent = formals.size() - given.size(); absent <= defaults.size())
    given = nb::tuple(given + nb::steal(PyTuple_GetSlice(
                                  defaults.ptr(), gsl::narrow<Py_ssize_t>(defaults.size() - absent),
                                  PY_SSIZE_T_MAX)));
  if (given.size() != formals.size()) {
    core::fail<core::WrongType>(
        where, "this Triton kernel takes ", core::counted(formals.size(), "argument"), " (",
        core::join(formals, ", ", [](const Formal& formal) { return formal.name; }),
        ") beside its constexprs, got ", given.size());
  }
  if (premises)
    given =
        nb::tuple(blaming(where, [&] { return call_python(premises, given, core::place(where)); }));
  nb::list passed;
  for (std::size_t i = 0; i < formals.size(); ++i) {
    const nb::handle argument = given[i];
    if (formals[i].fixed.empty()) {
      passed.append(argument);
    } else if (text_of(is_index(argument) ? nb::repr(nb::int_(argument)) : nb::repr(argument)) !=
               formals[i].fixed) {
      core::fail(where, "Triton compiled this kernel for ", formals[i].name, " = ",
                 formals[i].fixed,
                 " alone; compile it with another value, or with do_not_specialize");
    }
  }
  for (std::size_t i = 0; i < unused_pointers; ++i) passed.append(nb::none());
  return nb::tuple(passed);
}

KernelObject from_triton(nb::handle compiled, Where where) {
  const nb::object described =
      blaming(where, [&] { return call_python(helper("_triton", "describe"), compiled); });
  const auto number = [](nb::handle from, const char* name) {
    return nb::cast<std::size_t>(from.attr(name));
  };
  const auto launch = std::make_shared<TritonLaunch>(
      TritonLaunch{.formals = {},
                   .defaults = nb::tuple(described.attr("defaults")),
                   .unused_pointers = number(described, "unused_pointers"),
                   .threads = number(described, "threads"),
                   .shared_bytes = number(described, "shared_bytes"),
                   .cooperative = nb::cast<bool>(described.attr("cooperative"))});
  std::vector<Parameter> parameters;
  std::vector<std::int64_t> multiples;
  for (const nb::handle formal : described.attr("formals")) {
    launch->formals.push_back({text_of(formal.attr("name")), text_of(formal.attr("fixed"))});
    if (!launch->formals.back().fixed.empty()) continue;
    Parameter& parameter = parameters.emplace_back(parameter_from(formal.attr("type"), where));
    const std::size_t multiple = number(formal, "multiple");
    const bool is_pointer = parameter.type.kind == Kind::pointer;
    if (is_pointer) parameter.pointee.alignment = std::max(parameter.pointee.alignment, multiple);
    multiples.push_back(is_pointer ? 1 : static_cast<std::int64_t>(multiple));
  }
  parameters.insert(parameters.end(), launch->unused_pointers, parameter_of<void*>());
  for (std::size_t i = multiples.size(); i < parameters.size(); ++i)
    parameters[i].type.name = "void*";

  const std::string text = text_of(described.attr("ptx"));
  const std::string name = text_of(described.attr("name"));

  KernelObject made(unlocked([&] {
    const Module module = load(text, where);
    std::ignore = (module.*Erased::kernel)(name, parameters, where);  // checks them against the PTX
    infer_const(ptx::read(text), parameters);
    const auto kernel = std::make_shared<code::Kernel>(
        *Internals::inside((module.*Erased::kernel)(name, parameters, where)));
    kernel->multiples = multiples;

    return Internals::make<Kernel>(code::KernelPointer(kernel));
  }));
  made.triton = launch;
  if (nb::object premises = described.attr("premises"); !premises.is_none())
    made.companion = std::move(premises);
  return made;
}

}  // namespace holdfast::detail::python
