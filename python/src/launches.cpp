#include "launches.hpp"

#include <gsl/util>

#include <algorithm>

#include "api/located.hpp"
#include "captures.hpp"
#include "exec/exec.hpp"
#include "lifetime/streams.hpp"

namespace holdfast::detail::python {
namespace {

bool is_captured(cudaStream_t stream, Where where) {
  return api::at(where, [&] { return lifetime::is_capturing(stream); });
}

bool needs_pin(const ExecObject& exec) {
  return exec.shares.need_pin() ||
         std::ranges::any_of(exec.bound, [](const auto& entry) { return entry.second.need_pin(); });
}

ReferencePointer new_pin(const ExecObject& exec) {
  Shares all = exec.shares;
  for (const auto& [buffer, its] : exec.bound) all.add(its);
  return all.pin();
}

/// The collector must leave an exec's functions and owners whole while a launch may use them.
Launch launch_pinned(ExecObject& self, cudaStream_t stream) {
  const cuda::ContextPointer joins = capturing_context(stream, here_later);
  ReferencePointer pin = joins ? nullptr : self.pin.lock();
  if (!pin) pin = new_pin(self);
  if (!joins) self.pin = pin;
  Owner token = std::make_shared<ReferencePointer>(std::move(pin));
  if (self.shares.have_host_function()) note_queued(token, joins);
  ++self.launching;
  const auto leave = gsl::finally([&] { --self.launching; });
  return unlocked(self, [&](GraphExec& exec) {
    Launch launch = exec.launch(stream, here_later);
    detail::keep_alive(stream, std::move(token), here_later);
    return launch;
  });
}

}  // namespace

cudaStream_t current_stream(const ExecObject& exec) {
  StreamChoice choice;
  exec.shares.choose_stream(choice);
  for (const auto& [buffer, its] : exec.bound) its.choose_stream(choice);
  visit_captured_loans(Internals::inside(*exec)->common_to_captures(), false, &choice);
  return choice.result();
}

void check_loans(const ExecObject& exec) {
  exec.shares.check_loans();
  for (const auto& [buffer, its] : exec.bound) its.check_loans();
  visit_captured_loans(Internals::inside(*exec)->common_to_captures(), true, nullptr);
}

cuda::ContextPointer capturing_context(cudaStream_t stream, Where where) {
  return unlocked([&] {
    return is_captured(stream, where) ? api::at(where, [&] { return cuda::Context::of(stream); })
                                      : nullptr;
  });
}

void refuse_capture(cudaStream_t stream, const char* what, Where where) {
  if (is_captured(stream, where)) {
    core::fail(where, what,
               " waits for the GPU, and the current stream is being captured; only launch can join "
               "a capture");
  }
}

LaunchObject launch_on(ExecObject& exec, cudaStream_t stream) {
  check_loans(exec);
  return {exec.companion,
          needs_pin(exec) ? launch_pinned(exec, stream) : unlocked(exec, [&](GraphExec& inside) {
            return inside.launch(stream, here_later);
          })};
}

void run(ExecObject& exec) {
  cudaStream_t stream = current_stream(exec);
  if (stream != nullptr) unlocked([&] { refuse_capture(stream, "run", here_later); });
  launch_on(exec, stream);
  wait_for(exec);
}

/// The release thread would drop the pin soon, but users expect things to go at once.
void wait_for(ExecObject& exec) {
  const ReferencePointer pin = exec.launching == 0 ? std::exchange(exec.pin, {}).lock() : nullptr;
  unlocked(exec, [](GraphExec& inside) { wait_for(inside, here_later); });
  if (pin) pin->reset();
}

}  // namespace holdfast::detail::python
