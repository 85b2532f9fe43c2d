// What is known of a window before its params are.
#pragma once

#include "ir/operand.hpp"

namespace holdfast::detail::ir {

/// Whether it may start elsewhere than its extent does. These take null for a plain view.
bool moves(const Window* window);
/// Whether two in one extent always start at the same byte.
bool same_start(const Window* a, const Window* b);
/// Whether both are plain, or both windows that always have the same size.
bool same_size(const Window* a, const Window* b);

bool has_window(std::span<const Operand> operands);

/// All that it might cover, as a plain view.
View extent_of(View view);

/// `part` is of a buffer with `whole_bytes`, and `place` is what that buffer now stands for.
View placed(View part, std::size_t whole_bytes, const View& place, Where where);

/// The first bytes of a view.
View shortened(View view, std::size_t bytes, Where where);

}  // namespace holdfast::detail::ir
