#include "captures.hpp"

#include "api/located.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "lifetime/release.hpp"
#include "lifetime/streams.hpp"
#include "lower/survey.hpp"

namespace holdfast::detail::python {
namespace {

/// Keeps a `_capture.Recording` for as long as it may be replayed.
struct Recording {
  ReferencePointer object;
  /// Each with a weak reference to its tensor, which `object` keeps.
  std::vector<std::pair<Loan, nb::handle>> loans{};
};

/// What an exec's captures share. It is used only under the lock.
struct Common {
  ReferencePointer site;  // a `_capture.Site`
  mutable std::vector<std::weak_ptr<const Recording>> recordings{};
};

/// Moves the nodes of `graph` into the capture on `stream`. False if CUDA cannot nest them.
bool move_into(cudaStream_t stream, cudaGraph_t graph) {
  const lower::Survey survey = lower::survey(graph);
  if (!survey.can_nest()) return false;
  if (survey.is_empty) return true;
  lifetime::append_to_capture(stream, graph, nullptr);
  std::size_t count = 0;
  cuda::call<cudaGraphGetNodes>(graph, nullptr, &count);
  std::vector<cudaGraphNode_t> nodes(count);
  cuda::call<cudaGraphGetNodes>(graph, nodes.data(), &count);
  for (cudaGraphNode_t node : nodes) cuda::call<cudaGraphDestroyNode>(node);
  return true;
}

class CaptureClosure final : public Closure {
 public:
  explicit CaptureClosure(BoundCall call) : call_(std::move(call)) {}

 private:
  void call(const Slot* slots, Exchange& exchange) override {
    const unsigned long long context = cuda::Context::current()->id();
    in_python(call_.where, [&] {
      Owner& owner = *exchange.common;
      if (!owner)
        owner = lifetime::guarded(
            std::make_shared<Common>(Common{refer_to(helper("_capture", "Site")(context))}));
      const auto& common = *static_cast<const Common*>(owner.get());
      const auto [function, arguments] =
          call_.with([&](std::size_t i) { return passed(call_.operands[i], slots[i]); });
      const nb::object made = call_python(helper("_capture", "Recording"), common.site->get());
      // It may hold a pool, which must be dropped where that cannot break a capture.
      const auto recording =
          lifetime::guarded(std::make_shared<Recording>(Recording{refer_to(made)}));
      exchange.result = recording;
      const nb::object result = call_python(made.attr("record"), function, arguments,
                                            reinterpret_cast<std::uintptr_t>(exchange.stream),
                                            mover_into(exchange.stream, call_.where));
      if (const nb::object problem = made.attr("problem"); !problem.is_none())
        core::fail(call_.where, text_of(problem));
      refuse_coroutine(result, call_.where);
      if (nb::isinstance<nb::int_>(result)) exchange.status = nb::cast<long long>(result);
      note_loans(*recording, made);
      std::erase_if(common.recordings, [](const auto& one) { return one.expired(); });
      common.recordings.push_back(recording);
      if (nb::cast<std::uint64_t>(made.attr("draws")) != 0)
        draw_before_replays(exchange, made, call_.where);
    });
  }

  void note_loans(Recording& recording, nb::handle made) const {
    for (const nb::handle pair : call_python(made.attr("take_loans")))
      recording.loans.emplace_back(Loan(pair[0], recording.object, call_.where),
                                   nb::object(pair[1]));
  }

  [[nodiscard]] nb::object passed(const BoundCall::Operand& operand, const Slot& slot) const {
    if (operand.is_given) return {};
    if (!operand.space) return object_of(operand.type, slot.data, call_.where);
    Region memory =
        wrap(*operand.space, operand.type, slot.data, slot.count, slot.owner.lock(), call_.where);
    memory.read_only = operand.read_only;
    return nb::cast(MemoryObject(std::move(memory), {}, operand.dimensions));
  }

  BoundCall call_;
};

}  // namespace

nb::object mover_into(cudaStream_t stream, Where where) {
  return nb::cpp_function([=](nb::handle graph) {
    auto* const raw = static_cast<cudaGraph_t>(address_from(graph));
    return unlocked([&] { return api::at(where, [&] { return move_into(stream, raw); }); });
  });
}

void draw_before_replays(Exchange& exchange, nb::handle recording, Where where) {
  exchange.prologue_for = "PyTorch's random generator";
  exchange.prologue = [=](cudaStream_t stream) {
    in_python(where, [&] {
      call_python(recording.attr("draw"), reinterpret_cast<std::uintptr_t>(stream));
    });
  };
}

std::shared_ptr<Closure> capture_closure(BoundCall call) {
  return std::make_shared<CaptureClosure>(std::move(call));
}

void visit_captured_loans(const Owner& common, bool checks, StreamChoice* choice) {
  if (!common) return;
  const auto recordings = static_cast<const Common*>(common.get())->recordings;
  for (const auto& weak : recordings) {
    const auto recording = weak.lock();
    if (!recording) continue;
    for (const auto& [loan, reference] : recording->loans) {
      if (choice != nullptr) choice->add(loan);
      if (!checks) continue;
      const nb::object tensor = reference();
      loan.check(tensor.is_none() ? nb::handle() : nb::handle(tensor));
    }
  }
}

}  // namespace holdfast::detail::python
