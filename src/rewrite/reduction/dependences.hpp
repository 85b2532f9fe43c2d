// What each instruction of a function needs, by data and by control; and the function with only
// what some of them need.
#pragma once

#include "rewrite/moving.hpp"

namespace holdfast::detail::rewrite {

/// A graph of items: a function's values, instructions, blocks and branches.
class Dependences {
 public:
  using Item = std::size_t;
  using Items = std::vector<bool>;

  /// Throws `kernel::Unsupported` if a thread may never end.
  explicit Dependences(const Function& function);

  [[nodiscard]] static Item of(kernel::Value value) { return value.id; }
  [[nodiscard]] Item of(const Instruction& instruction) const { return items_.at(&instruction); }

  /// These, and all that they need. What a value needs is left out if `is_given` says so.
  [[nodiscard]] Items needed_by(std::vector<Item> items,
                                const std::function<bool(kernel::Value)>& is_given = {}) const;
  /// These, and all that needs one of them.
  [[nodiscard]] Items needing(std::vector<Item> items) const;

  /// With the same values and blocks. It has yet to be `finished`.
  [[nodiscard]] Function with_only(const Items& kept) const;

 private:
  [[nodiscard]] Item reaching(BlockId block) const {
    return function_.types.size() + Item{2} * block;
  }
  [[nodiscard]] Item leaving(BlockId block) const { return reaching(block) + 1; }
  void add(Item item, Item needed);
  void add(Item item, const Operand& input);
  void add_end(BlockId block);

  const Function& function_;
  std::vector<BlockId> joins_;
  std::map<const Instruction*, Item> items_;
  std::vector<std::vector<Item>> needs_;
  std::vector<std::vector<Item>> users_;
};

}  // namespace holdfast::detail::rewrite
