// Where an exec's guarded kernels report, and how their faults become errors.
#pragma once

#include "cuda/handles.hpp"
#include "ir/plan.hpp"
#include "lower/failures.hpp"

namespace holdfast::detail::lower {

class ArgumentPack;

class Monitor {
 public:
  /// Null if no kernel of the plan has guards. Waits for `stream`.
  static std::shared_ptr<Monitor> create(const ir::Plan& plan, const cuda::ContextPointer& context,
                                         cudaStream_t stream, std::shared_ptr<Failures> failures);

  Monitor(const ir::Plan& plan, const cuda::ContextPointer& context, std::size_t most_ranges,
          std::shared_ptr<Failures> failures);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  /// Null if the node's own kernel runs.
  [[nodiscard]] const ir::Guard* guard_of(ir::Id node) const;

  /// The last argument of a guarded kernel.
  void put_table(ArgumentPack& arguments, ir::Id node, const ir::State& state) const;
  /// The arguments of `Builtin::collect`. The fault of a launch that is not `numbered` is that of
  /// launch 0.
  void put_collection(ArgumentPack& arguments, bool numbered) const;

 private:
  using Word = std::uint64_t;
  [[nodiscard]] Word* ring() const { return reinterpret_cast<Word*>(ring_->data()); }
  void hand_over();

  std::shared_ptr<const ir::Recording> recording_;
  std::shared_ptr<const ir::Guards> guards_;
  cuda::ContextPointer context_;
  std::shared_ptr<Failures> failures_;
  std::map<const ir::GuardedKernel*, std::vector<std::byte*>> variables_;
  Word words_;    // in a fault
  Word entries_;  // in the ring
  // As in kernels/check.cu.
  std::shared_ptr<const cuda::Block> record_;
  std::shared_ptr<const cuda::Block> ring_;
};

}  // namespace holdfast::detail::lower
