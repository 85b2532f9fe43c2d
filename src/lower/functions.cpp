#include "lower/functions.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <set>

#include "ir/alternatives.hpp"
#include "ir/fused_kernel.hpp"
#include "ir/fusion.hpp"
#include "ir/specialised.hpp"
#include "ir/tiling.hpp"
#include "lower/choices.hpp"

namespace holdfast::detail::lower {

using compile::Builtin;

const cuda::Function& Functions::get(const code::Kernel& kernel, rewrite::Prologue prologue) {
  cuda::Function& function = loaded_.at(static_cast<std::size_t>(prologue))[&kernel];
  if (function.handle != nullptr) return function;
  const cuda::Function loaded = cuda::load_function(*context_, kernel, prologue);
  if (prologue == rewrite::Prologue::none) return function = loaded;
  const cuda::Function& plain = get(kernel, rewrite::Prologue::none);
  return function = needs_more(loaded, plain) ? plain : loaded;
}

const cuda::Function& Functions::get(Builtin which, rewrite::Prologue prologue) {
  return get(compile::builtin(which, context_->architecture()), prologue);
}

const cuda::Function& Functions::get(const code::Kernel& kernel, rewrite::Prologue prologue,
                                     const ir::Geometry& shape, Where where) {
  const cuda::Function& function = get(kernel, prologue);

  const auto refuse = [&](const auto&... parts) {
    core::fail(where, "kernel ", kernel.name, ": ", parts...);
  };

  const std::uint64_t threads = ir::Geometry::volume(shape.block);
  if (threads > function.most_threads) {
    refuse("a block of ", threads, " threads is more than the ", function.most_threads,
           " that its registers or launch bounds allow");
  }
  if (shape.shared_bytes > function.most_shared_bytes) {
    refuse(shape.shared_bytes, " bytes of shared memory are more than the ",
           function.most_shared_bytes, " that this GPU can give it");
  }
  if (shape.shared_bytes > function.usual_shared_bytes) {
    // Always the most, so that one exec cannot lower what another relies on.
    function.set(cudaFuncAttributeMaxDynamicSharedMemorySize,
                 gsl::narrow<int>(function.most_shared_bytes));
  }
  std::uint64_t required = 1;
  for (const int blocks : function.required_cluster)
    required *= gsl::narrow<unsigned>(std::max(blocks, 1));
  const std::uint64_t cluster = std::max(ir::Geometry::volume(shape.cluster), required);
  if (cluster > 1 && context_->architecture() < 90)
    refuse("clusters need sm_90, and this GPU is sm_", context_->architecture());
  if (cluster > 8) function.set(cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  if (shape.cooperative) {
    const auto most = gsl::narrow<std::uint64_t>(most_blocks(function, shape));
    if (const std::uint64_t blocks = ir::Geometry::volume(shape.grid); blocks > most) {
      refuse("a cooperative grid must fit on the GPU, or the context's part of it, at once, and ",
             blocks, " blocks are more than its ", most);
    }
  }
  return function;
}

std::byte* Functions::address_of(const ir::Recording& recording, const ir::Slot& slot) {
  std::byte*& address = addresses_[&slot];
  if (address == nullptr)
    address = cuda::variable_address(
        *context_, *recording.operation(slot.node).means<ir::Launch>()->kernel.code, slot.variable);
  return address;
}

void Functions::load_variables(const ir::Recording& recording, const std::vector<ir::Slot>& slots) {
  for (const ir::Slot& slot : slots) {
    if (!slot.variable.empty()) address_of(recording, slot);
  }
}

int Functions::most_blocks(const cuda::Function& function, const ir::Geometry& shape) const {
  int each = 0;
  cuda::call<cudaOccupancyMaxActiveBlocksPerMultiprocessor>(
      &each, static_cast<const void*>(function.handle),
      gsl::narrow<int>(ir::Geometry::volume(shape.block)), std::size_t{shape.shared_bytes});
  return each * context_->multiprocessors();
}

void Functions::load_transfers(rewrite::Prologue prologue) {
  for (const Builtin which : {Builtin::transfer_1, Builtin::transfer_16, Builtin::transfer_120,
                              Builtin::repeat, Builtin::nothing, Builtin::call_host}) {
    get(which, prologue);
  }
}

void Functions::load_launch(const ir::Recording& recording, ir::Id node,
                            rewrite::Prologue prologue) {
  const ir::Operation& operation = recording.operation(node);
  const auto launch = operation.means<ir::Launch>();
  if (!launch) return;
  const auto shape =
      launch->shape.given(launch->kernel, operation.in(recording), recording.initial_values);
  get(launch->kernel, prologue, shape.value_or(ir::Geometry{}), operation.where);
}

void Functions::load_step(const ir::Recording& recording, const ir::Step& step) {
  if (step.late) get(*step.late, rewrite::Prologue::none);
  if (step.specialised) get(*step.specialised->kernel, rewrite::Prologue::none);
  if (step.call) load_variables(recording, step.call->slots);
  if (const auto* fused = std::get_if<ir::Step::Elementwise>(&step.form)) {
    if (fused->fusion->kernel) get(*fused->fusion->kernel, step.prologue);
  } else if (const auto* fused_step = std::get_if<ir::Step::Fused>(&step.form)) {
    get(*fused_step->rewrite->kernel,
        fused_step->rewrite->waits ? rewrite::Prologue::none : step.prologue);
    load_variables(recording, fused_step->rewrite->slots);
    for (const ir::Step& part : fused_step->rewrite->steps) load_step(recording, part);
  } else if (const auto* tiled = std::get_if<ir::Step::Tiled>(&step.form)) {
    const auto load = [&](const ir::Tiling::Kernel& one) {
      get(*one.kernel, rewrite::Prologue::none);
      load_variables(recording, one.slots);
    };
    for (const ir::Tiling::Launch& launch : tiled->tiling->launches) {
      load(launch);
      std::ranges::for_each(launch.tails, load);
    }
    for (const ir::Step& part : tiled->tiling->steps) load_step(recording, part);
    if (tiled->tiling->is_repeat) load_step(recording, {.members = step.members});
  } else if (step.members.empty()) {
    return;
  } else if (recording.operation(step.members[0]).is_conditional()) {
    for (const Builtin which :
         {Builtin::test, Builtin::choose, Builtin::start_count, Builtin::count_down})
      get(which);
  } else {
    load_launch(recording, step.members[0], step.prologue);
  }
}

void Functions::load_all(const ir::Plan& plan) {
  std::set<rewrite::Prologue> prologues{rewrite::Prologue::none};  // any exec may be written to
  for (const ir::Schedule& steps : plan.schedules) {
    for (const ir::Step& step : steps) {
      if (step.prologue != rewrite::Prologue::none) prologues.insert(step.prologue);
      load_step(*plan.recording, step);
    }
  }
  for (const rewrite::Prologue prologue : prologues) load_transfers(prologue);
  for (std::size_t i = 0; plan.alternatives && i < plan.alternatives->all.size(); ++i) {
    ir::Plan other = ir::chosen(plan, {i});
    other.alternatives = nullptr;
    load_all(other);
  }
  if (!plan.guards) return;
  get(Builtin::collect);
  for (const auto& [node, guard] : *plan.guards) {
    if (guard.code->kernel) get(*guard.code->kernel, rewrite::Prologue::none);
  }
}

}  // namespace holdfast::detail::lower
