#pragma once

#include <unordered_map>

#include "compile/builtin.hpp"
#include "cuda/code.hpp"
#include "ir/rewrite.hpp"
#include "ir/values.hpp"

namespace holdfast::detail::lower {

/// The loaded kernels of one exec. Its context must be current.
class Functions {
 public:
  explicit Functions(cuda::ContextPointer context) : context_(std::move(context)) {}

  /// Loads all that lowering or updating `plan` or an alternative could need, so that neither has
  /// to wait.
  void load_all(const ir::Plan& plan);

  /// Without the prologue after all, if it would cost the kernel registers or threads.
  const cuda::Function& get(const code::Kernel& kernel, rewrite::Prologue prologue);
  const cuda::Function& get(compile::Builtin which,
                            rewrite::Prologue prologue = rewrite::Prologue::none);

  /// A user's kernel, allowed to use what `shape` asks for. Throws if this GPU cannot launch it so.
  const cuda::Function& get(const code::Kernel& kernel, rewrite::Prologue prologue,
                            const ir::Geometry& shape, Where where);

  /// Of the variable that a slot names, in the plain module.
  std::byte* address_of(const ir::Recording& recording, const ir::Slot& slot);

  /// How many blocks of this shape the context holds at once.
  [[nodiscard]] int most_blocks(const cuda::Function& function, const ir::Geometry& shape) const;

 private:
  void load_step(const ir::Recording& recording, const ir::Step& step);
  void load_variables(const ir::Recording& recording, const std::vector<ir::Slot>& slots);
  void load_launch(const ir::Recording& recording, ir::Id node, rewrite::Prologue prologue);
  void load_transfers(rewrite::Prologue prologue);

  cuda::ContextPointer context_;
  std::array<std::unordered_map<const void*, cuda::Function>, 3> loaded_;  // for each prologue
  std::map<const ir::Slot*, std::byte*> addresses_;
};

}  // namespace holdfast::detail::lower
