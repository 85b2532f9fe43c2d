#include "store/store.hpp"

#include <algorithm>
#include <ranges>

#include "check/effects.hpp"
#include "check/refusals.hpp"
#include "compile/builtin.hpp"
#include "core/trace_range.hpp"
#include "cuda/driver.hpp"
#include "ir/fused_kernel.hpp"
#include "ir/fusion.hpp"
#include "optimize/optimize.hpp"
#include "order/build.hpp"
#include "store/description.hpp"

namespace holdfast::detail::store {
namespace {

void assemble_library_kernels(const ir::Plan& plan, code::Architecture gpu) {
  using compile::Builtin;
  using enum rewrite::Prologue;
  const auto transfers = compile::compile_builtins(Builtin::transfer_1, gpu);
  for (const Builtin one : {Builtin::test, Builtin::fill_4}) compile::compile_builtins(one, gpu);
  for (const ir::Step& step : plan.schedules | std::views::join) {
    if (step.prologue == none) continue;
    std::ignore = transfers->cubin(gpu, step.prologue);
    const auto* formulas = std::get_if<ir::Step::Elementwise>(&step.form);
    if (formulas != nullptr && formulas->fusion->kernel)
      std::ignore = formulas->fusion->kernel->code->cubin(gpu, step.prologue);
  }
}

/// Does what `open` and `instantiate` will, short of using the GPU, and keeps the results.
std::string work_out(const Contents& contents, Where where) {
  compile::Carried carried;
  const compile::Carried::Scope scope(&carried);
  auto [recording, gpu] = recording_from(contents, where);
  const ir::Plan written = order::build(check::with_effects(std::move(recording), gpu), where);
  if (gpu == 0) gpu = cuda::current_architecture();
  try {
    std::ignore = check::find_refusals(*written.recording, gpu);
    assemble_library_kernels(
        optimize::optimize(written, optimize::goal_for({}, gpu, cuda::current_capacity())), gpu);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may be meant for another GPU
  }
  return carried.pack();
}

template <class Work>
auto naming_file(const char* verb, const std::string& path, Where where, const Work& work) {
  const auto refusal = [&](std::string_view why) {
    const std::string here = core::place(where) + ": ";
    return GraphError(core::cat(here, "cannot ", verb, ' ', core::in_quotes(path), ": ",
                                why.substr(why.starts_with(here) ? here.size() : 0)));
  };
  try {
    return work();
  } catch (const Error& error) {
    throw refusal(error.what());
  } catch (const std::bad_alloc&) {
    throw refusal("there is not enough memory");
  }
}

}  // namespace

Graph open(const std::string& path, Where where, const std::function<Graph(Opened)>& build) {
  const core::TraceRange range("open");
  return naming_file("open", path, where, [&] {
    Contents contents = read_file(path);
    const auto carried = compile::Carried::unpack(std::exchange(contents.carried, {}));
    const compile::Carried::Scope scope(carried.get());
    auto [recording, gpu] = recording_from(contents, where);
    contents = {};
    return build({std::move(recording), gpu, carried});
  });
}

void save(const ir::Recording& recording, const std::string& path, Where where) {
  const core::TraceRange range("save");
  naming_file("save", path, where, [&] {
    Contents contents = contents_of(recording);
    Draft draft(path);
    contents.carried = work_out(contents, where);
    std::move(draft).finish(contents);
  });
}

}  // namespace holdfast::detail::store
