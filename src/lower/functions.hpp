#pragma once

#include <unordered_map>

#include "cuda/code.hpp"
#include "jit/builtin.hpp"
#include "plan/plan.hpp"
#include "plan/values.hpp"

namespace holdfast::lower {

/// The loaded kernels of one exec. Its context must be current.
class Functions {
 public:
  explicit Functions(cuda::ContextPointer context) : context_(std::move(context)) {}

  /// Loads all that lowering or updating `plan` could need, so that neither has to wait.
  void load_all(const plan::Plan& plan);

  /// Without the prologue after all, if it would cost the kernel registers or threads.
  const cuda::Function& get(const jit::Kernel& kernel, ptx::Prologue prologue);
  const cuda::Function& get(jit::Builtin which, ptx::Prologue prologue = ptx::Prologue::none);

  /// A user's kernel, allowed to use what `shape` asks for. Throws if this GPU cannot launch it so.
  const cuda::Function& get(const plan::Operation& launch, ptx::Prologue prologue,
                            const plan::Geometry& shape);

 private:
  void load_transfers(ptx::Prologue prologue);

  cuda::ContextPointer context_;
  std::array<std::unordered_map<const void*, cuda::Function>, 3> loaded_;  // for each prologue
};

}  // namespace holdfast::lower
