#pragma once

#include <limits>

#include "order/vocabulary.hpp"

namespace holdfast::detail::order {

/// Answers whether one step of a schedule comes before another, in linear memory.
///
/// The steps are covered with paths, longest first, and each step notes where it meets the longest
/// path behind it and the longest ahead. That settles most questions at once, and the search that
/// settles the rest stops as soon as it finds a step for which it does.
class Reachability {
 public:
  /// `steps` must outlive this. Edges that others imply may be removed meanwhile.
  explicit Reachability(const Schedule& steps);

  /// Whether a path of one edge or more leads from `from` to `to`. May say no, wrongly, after
  /// looking at `budget` edges.
  bool reaches(Id from, Id to, std::size_t budget = std::numeric_limits<std::size_t>::max());

  /// Whether other edges imply the edge from `from` to `to`. May say no, wrongly, after looking at
  /// `budget` edges.
  bool is_implied(Id from, Id to, std::size_t budget);

 private:
  struct Meeting {
    Id path = none;
    Id step = none;
  };
  struct Label {
    Id depth = 0;   // edges on the longest path to it
    Id height = 0;  // and from it
    Id path = none;
    Meeting behind{};
    Meeting ahead{};
    std::size_t visit = 0;
  };

  void cover_with_paths();
  [[nodiscard]] bool surely(Id from, Id to) const;
  [[nodiscard]] bool possibly(Id from, Id to) const;
  bool search(Id from, Id to, std::size_t budget);

  const Schedule& steps_;
  std::vector<Label> labels_;
  std::vector<Id> open_;
  std::size_t visit_ = 0;
};

}  // namespace holdfast::detail::order
