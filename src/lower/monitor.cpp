#include "lower/monitor.hpp"

#include <algorithm>

#include "check/fault.hpp"
#include "lifetime/memory.hpp"
#include "lower/lower.hpp"
#include "rewrite/guard/fault.hpp"

namespace holdfast::detail::lower {
namespace {

constexpr std::size_t ring_put = 0, ring_taken = 1, ring_entries = 2;

}  // namespace

std::shared_ptr<Monitor> Monitor::create(const ir::Plan& plan, const cuda::ContextPointer& context,
                                         cudaStream_t stream, std::shared_ptr<Failures> failures) {
  if (!plan.guards) return nullptr;
  std::optional<std::size_t> most_ranges;
  for (const auto& [node, guard] : *plan.guards) {
    if (guard.code->kernel) most_ranges = std::max(most_ranges.value_or(0), guard.ranges());
  }
  if (!most_ranges) return nullptr;
  auto monitor = std::make_shared<Monitor>(plan, context, *most_ranges, std::move(failures));
  cuda::call<cudaMemsetAsync>(static_cast<void*>(monitor->record_->data()), 0,
                              monitor->record_->bytes(), stream);
  cuda::call<cudaStreamSynchronize>(stream);
  return monitor;
}

Monitor::Monitor(const ir::Plan& plan, const cuda::ContextPointer& context, std::size_t most_ranges,
                 std::shared_ptr<Failures> failures)
    : recording_(plan.recording),
      guards_(plan.guards),
      context_(context),
      failures_(std::move(failures)),
      words_(rewrite::Fault::table + rewrite::Table::words(most_ranges)),
      entries_(Failures::most_kept),
      record_(lifetime::allocate(context, Space::device, sizeof(Word) * (1 + words_))),
      ring_(lifetime::allocate(context, Space::host,
                               sizeof(Word) * (ring_entries + entries_ * (1 + words_)))) {
  std::fill_n(ring(), ring_entries, 0);
  for (const auto& [node, guard] : *guards_) {
    const code::Kernel& original =
        *std::get<ir::KernelLaunch>(recording_->operation(node).kind).kernel;
    const auto [addresses, fresh] = variables_.try_emplace(guard.code.get());
    for (std::size_t i = 0; fresh && i < guard.code->variables.size(); ++i)
      addresses->second.push_back(
          cuda::variable_address(*context, *original.code, guard.code->variables[i].symbol));
  }
  failures_->set_source([this] { hand_over(); });
}

Monitor::~Monitor() {
  failures_->collect();
  failures_->set_source({});
}

const ir::Guard* Monitor::guard_of(ir::Id node) const {
  const ir::Guard& guard = guards_->at(node);
  return guard.code->kernel ? &guard : nullptr;
}

void Monitor::put_table(ArgumentPack& arguments, ir::Id node, const ir::State& state) const {
  const ir::Guard& guard = guards_->at(node);
  auto* const table =
      static_cast<std::byte*>(arguments.add(sizeof(Word) * rewrite::Table::words(guard.ranges())));
  const auto put = [&](std::size_t word, Word value) {
    std::memcpy(table + sizeof(Word) * word, &value, sizeof value);
  };
  put(rewrite::Table::fault, reinterpret_cast<Word>(record_->data()) + sizeof(Word));
  put(rewrite::Table::node, Word{node} + 1);
  std::size_t range = 0;
  const auto put_range = [&](const std::byte* start, std::size_t bytes) {
    put(rewrite::Table::start(range), reinterpret_cast<Word>(start));
    put(rewrite::Table::bytes(range++), bytes);
  };
  for (const ir::AllowedRange& allowed : guard.allowed) {
    const ir::View view = state.now(allowed.view);
    put_range(state.address(view), view.bytes);
  }
  for (std::size_t i = 0; i < guard.code->variables.size(); ++i)
    put_range(variables_.at(guard.code.get())[i], guard.code->variables[i].bytes);
}

void Monitor::put_collection(ArgumentPack& arguments, bool numbered) const {
  arguments.put(record_->data(), ring_->data(), words_, entries_, numbered);
}

void Monitor::hand_over() {
  if (context_->health() != cuda::Context::Health::alive) return;  // the ring went with it
  const std::atomic_ref put(ring()[ring_put]);
  const std::atomic_ref taken(ring()[ring_taken]);
  for (; taken != put; ++taken) {
    const std::span entry(ring() + ring_entries + taken % entries_ * (1 + words_), 1 + words_);
    failures_->keep(entry[0], std::make_exception_ptr(AccessError(check::message_for_fault(
                                  *recording_, *guards_, entry.subspan(1)))));
  }
}

}  // namespace holdfast::detail::lower
