#include "host/host_calls.hpp"

#include <algorithm>
#include <cstring>

#include "dtypes.hpp"
#include "errors.hpp"
#include "exports.hpp"
#include "host/collector.hpp"
#include "host/host_thread.hpp"
#include "lower/host_step.hpp"
#include "outcome.hpp"

namespace holdfast::detail::python {
namespace {

using Bytes = std::shared_ptr<std::byte[]>;

/// One call. The function gets copies of the graph's buffers, so that a view that it keeps stays as
/// it is, and so that the stream can go on without it.
class HostCall final : public HostJob {
 public:
  HostCall(std::shared_ptr<const BoundCall> call, const Slot* slots, const lower::HostTurn* turn,
           bool may_be_late)
      : call_(std::move(call)), may_be_late_(may_be_late) {
    if (turn != nullptr) turn_ = *turn;
    for (const BoundCall::Operand& operand : call_->operands) {
      const Slot& slot = *slots++;
      Part& part = parts_.emplace_back(
          Part{operand, const_cast<void*>(slot.data), operand.space ? slot.count : 1});
      if (!operand.is_given) part.take_copies();
    }
    ++call_->call->users;
  }
  ~HostCall() override { --call_->call->users; }

  /// Only while the stream waits.
  void write_back() const {
    for (const Part& part : parts_) part.write_back();
  }

 private:
  struct Part {
    const BoundCall::Operand& operand;
    void* data;
    std::size_t count;
    Bytes copy{};
    Bytes original{};  // unless it is read-only

    [[nodiscard]] std::size_t bytes() const { return count * operand.type->size; }
    void take_copies() {
      const auto copied = [&](const void* from) {
        Bytes made(new std::byte[bytes()]);
        std::copy_n(static_cast<const std::byte*>(from), bytes(), made.get());
        return made;
      };
      copy = copied(data);
      if (!operand.read_only) original = copied(copy.get());
    }
    [[nodiscard]] bool is_changed() const {
      return original && std::memcmp(original.get(), copy.get(), bytes()) != 0;
    }
    /// Only what the function changed, since it may have reached the rest by another way.
    void write_back() const {
      if (!is_changed()) return;
      if (std::memcmp(data, original.get(), bytes()) == 0)
        return void(std::memcpy(data, copy.get(), bytes()));
      for (std::size_t i = 0; i < bytes(); ++i) {
        if (copy.get()[i] != original.get()[i]) static_cast<std::byte*>(data)[i] = copy.get()[i];
      }
    }
  };

  void run() override {
    if (turn_ && turn_->failures->has_failed(turn_->launch)) return;
    in_python(call_->where, [&] {
      try {
        call();
      } catch (const nb::python_error& error) {
        const Raised raised(error);
        if (turn_) Outcome::note(*turn_->failures, raised.exception());
        throw Raised(raised);
      }
    });
  }

  void call() {
    if (!begin()) return;
    const SparedGarbage garbage;
    auto [function, arguments] = call_->with([&](std::size_t i) { return passed(parts_[i]); });
    if (imported("torch") || imported("cupy")) {
      arguments.insert(0, function);
      function = helper("_calls", "off_the_gpu");
    }
    const nb::object result = [&, &function = function, &arguments = arguments] {
      const Excused excused;
      return call_python(function, *arguments);
    }();
    refuse_coroutine(result, call_->where);
  }

  /// False if its launch was failed while it waited for the lock.
  bool begin() {
    const std::lock_guard lock(mutex_);
    has_begun_ = true;
    return !is_failed_;
  }

  [[nodiscard]] nb::object passed(const Part& part) const {
    const BoundCall::Operand& operand = part.operand;
    if (!operand.space) return object_of(operand.type, part.copy.get(), call_->where);
    if (!part.copy) return {};
    const nb::object view = numpy_view(part.copy.get(), part.count, operand.type, operand.read_only,
                                       part.copy, call_->where);
    return operand.is_given
               ? view.attr("reshape")(call_->call->get()[operand.position].attr("shape"))
               : reshaped(view, operand.dimensions);
  }

  bool postpone(bool would_fail) override {
    const std::lock_guard lock(mutex_);
    const auto needs_original = [&](const Part& part) {
      return !part.copy && (has_begun_ || !part.operand.is_numpy);
    };
    if (!may_be_late_ || std::ranges::any_of(parts_, needs_original)) return false;
    const auto only_reads = [](const Part& part) { return part.operand.read_only; };
    if (!would_fail && !(turn_ && std::ranges::all_of(parts_, only_reads))) return false;
    for (Part& part : parts_) {
      if (!part.copy) part.take_copies();
    }
    return true;
  }

  void give_up() override {
    const std::lock_guard lock(mutex_);
    is_failed_ = true;
  }

  void end_late(const std::exception_ptr& thrown) noexcept override {
    std::exception_ptr error = thrown;
    if (!error && !is_failed_ && std::ranges::any_of(parts_, &Part::is_changed)) {
      error = std::make_exception_ptr(GraphError(
          core::cat(core::place(call_->where),
                    ": this host function wrote to a buffer too late: it needs the GIL, and a call "
                    "that held it, such "
                    "as torch.save, waited for the GPU; wait for the launch before such a call")));
    }
    if (error) turn_ ? turn_->failures->add(turn_->launch, error) : core::report(error);
  }

  std::shared_ptr<const BoundCall> call_;
  bool may_be_late_;
  std::optional<lower::HostTurn> turn_;
  std::vector<Part> parts_;
  std::mutex mutex_;
  bool has_begun_ = false;
  bool is_failed_ = false;
};

class HostClosure final : public Closure {
 public:
  HostClosure(BoundCall call, bool may_be_late)
      : call_(std::make_shared<const BoundCall>(std::move(call))), may_be_late_(may_be_late) {}

 private:
  void call(const Slot* slots, Exchange& exchange) override {
    const lower::HostTurn* turn = exchange.turn;
    const auto job = std::make_shared<HostCall>(call_, slots, turn,
                                                turn != nullptr ? turn->may_be_late : may_be_late_);
    if (on_host_thread(job, call_->where)) job->write_back();
  }

  std::shared_ptr<const BoundCall> call_;
  bool may_be_late_;
};

}  // namespace

std::shared_ptr<Closure> host_closure(BoundCall call, bool may_be_late) {
  return std::make_shared<HostClosure>(std::move(call), may_be_late);
}

}  // namespace holdfast::detail::python
