// Each address space is cut at the ends of its accesses, and a segment tree over the pieces
// remembers who touched what. An access of any width then costs O(log pieces), where a list of
// intervals would make a whole-buffer read pay for every slice ever written.
#include "order/conflicts.hpp"

#include <gsl/narrow>

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace holdfast::detail::order {
namespace {

constexpr Id longest_list = 16;

struct List {
  Id head = none;
  Id size = 0;
};

struct Users {
  List readers;
  List writers;
  [[nodiscard]] bool empty() const { return readers.size == 0 && writers.size == 0; }
};

struct Cell {
  Users whole;  // touched all of this cell's range
  Users part;   // touched some of it, and are recorded further down too
};

struct Tree {
  std::vector<std::uint64_t> cuts;
  std::size_t leaves = 1;
  std::size_t first_cell = 0;
};

class Finder {
 public:
  Finder(std::size_t count, const std::function<void(Id, std::vector<Access>&)>& add)
      : edges_(count), starts_(count + 1) {
    accesses_.reserve(count * 3);
    for (Id item = 0; item < count; ++item) {
      add(item, accesses_);
      starts_[item + 1] = accesses_.size();
    }
    plant_trees();
  }

  Edges run() && {
    for (Id item = 0; item + 1 < starts_.size(); ++item) {
      found_.clear();
      // All of an item's accesses look before any is recorded, or it would conflict with itself.
      for (std::size_t i = starts_[item]; i < starts_[item + 1]; ++i) look(i);
      for (std::size_t i = starts_[item]; i < starts_[item + 1]; ++i) record(i, item);
      std::ranges::sort(found_);
      edges_[item].assign(found_.begin(), std::unique(found_.begin(), found_.end()));
    }
    return std::move(edges_);
  }

 private:
  struct Link {
    Id item;
    Id next;
  };

  void plant_trees() {
    std::unordered_map<std::uint64_t, Id> numbers;
    tree_of_.reserve(accesses_.size());
    for (const Access& access : accesses_) {
      const auto [entry, fresh] = numbers.try_emplace(access.space, gsl::narrow<Id>(trees_.size()));
      if (fresh) trees_.emplace_back();
      tree_of_.push_back(entry->second);
      if (access.begin != 0) trees_[entry->second].cuts.push_back(access.begin);
      if (access.end != Access::all) trees_[entry->second].cuts.push_back(access.end);
    }
    std::size_t cells = 0;
    for (Tree& tree : trees_) {
      std::ranges::sort(tree.cuts);
      tree.cuts.erase(std::unique(tree.cuts.begin(), tree.cuts.end()), tree.cuts.end());
      tree.leaves = std::bit_ceil(tree.cuts.size() + 1);
      tree.first_cell = cells;
      cells += 2 * tree.leaves - 1;
    }
    cells_.resize(cells);
  }

  Cell& cell(const Tree& tree, std::size_t at) { return cells_[tree.first_cell + at - 1]; }

  /// Calls `visit(cell number, covered)` for the largest cells that access `i` covers, and for
  /// those above them.
  template <class Visit>
  void walk(std::size_t i, const Visit& visit) {
    const Tree& tree = trees_[tree_of_[i]];
    if (tree.cuts.empty()) return visit(tree, 1, true);
    const auto piece = [&](std::uint64_t position) {
      return static_cast<std::size_t>(std::ranges::upper_bound(tree.cuts, position) -
                                      tree.cuts.begin());
    };
    const std::size_t begin = piece(accesses_[i].begin);
    const std::size_t end = accesses_[i].end == Access::all ? tree.leaves : piece(accesses_[i].end);
    const auto descend = [&](const auto& self, std::size_t at, std::size_t low, std::size_t high) {
      const bool covered = begin <= low && high <= end;
      visit(tree, at, covered);
      if (covered) return;
      const std::size_t middle = (low + high) / 2;
      if (begin < middle) self(self, 2 * at, low, middle);
      if (end > middle) self(self, 2 * at + 1, middle, high);
    };
    descend(descend, 1, 0, tree.leaves);
  }

  void look(std::size_t i) {
    const auto follow = [&](Users& users) {
      follow_list(users.writers);
      if (accesses_[i].writes) follow_list(users.readers);
    };
    walk(i, [&](const Tree& tree, std::size_t at, bool covered) {
      follow(cell(tree, at).whole);
      if (covered) follow(cell(tree, at).part);
    });
  }

  void follow_list(List& list) {
    if (list.size > longest_list) {
      const auto join = gsl::narrow<Id>(edges_.size());
      append_to(edges_.emplace_back(), list);
      list = {};
      push(list, join);
    }
    append_to(found_, list);
  }

  void record(std::size_t i, Id item) {
    const bool writes = accesses_[i].writes;
    walk(i, [&](const Tree& tree, std::size_t at, bool covered) {
      if (covered && writes) forget(tree, at);
      Users& users = covered ? cell(tree, at).whole : cell(tree, at).part;
      push(writes ? users.writers : users.readers, item);
    });
  }

  /// After a write, whoever follows the writer follows all earlier users of the range too.
  void forget(const Tree& tree, std::size_t at) {
    if (!cell(tree, at).part.empty()) {
      forget(tree, 2 * at);
      forget(tree, 2 * at + 1);
    }
    cell(tree, at) = {};
  }

  void push(List& list, Id item) {
    if (list.size > 0 && links_[list.head].item == item) return;
    links_.push_back({item, list.head});
    list = {gsl::narrow<Id>(links_.size() - 1), list.size + 1};
  }

  void append_to(std::vector<Id>& items, List list) const {
    for (Id link = list.head; link != none; link = links_[link].next) {
      items.push_back(links_[link].item);
    }
  }

  Edges edges_;
  std::vector<Access> accesses_;
  std::vector<std::size_t> starts_;  // of each item's accesses
  std::vector<Id> tree_of_;          // each access
  std::vector<Tree> trees_;
  std::vector<Cell> cells_;
  std::vector<Link> links_;
  std::vector<Id> found_;
};

}  // namespace

Edges find_conflicts(std::size_t count,
                     const std::function<void(Id, std::vector<Access>&)>& add_accesses_of) {
  return Finder(count, add_accesses_of).run();
}

}  // namespace holdfast::detail::order
