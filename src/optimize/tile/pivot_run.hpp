#pragma once

#include "optimize/calls.hpp"
#include "rewrite/pivot_tiles.hpp"

namespace holdfast::detail::optimize {

/// Rounds of the same kernels, which are proved to store only at their threads' own cells, and to
/// load only there or where those meet the round's pivot row and column.
class PivotRun {
 public:
  using Place = rewrite::Sides<std::int64_t>;
  struct Launch {
    ir::Id node;
    Call* call;
    Place origin{};  // the cell of thread 0
  };
  using Round = std::vector<Launch>;

  /// Nothing unless the round is such, and loads from a pivot.
  static std::optional<PivotRun> starting_with(Calls& calls, Round round);
  /// Adds a round at the end, or changes nothing and returns false.
  bool add(Round round);

  /// With the matrix, the stride, the fields and the parts; and 1 for each side that has pivots.
  [[nodiscard]] const rewrite::PivotTiles& form() const { return form_; }
  [[nodiscard]] const std::vector<ir::View>& fields() const { return fields_; }
  [[nodiscard]] const std::vector<Round>& rounds() const { return rounds_; }
  [[nodiscard]] Place pivot(std::size_t round) const;

 private:
  /// An access to a field, by a box of threads.
  struct Touch {
    std::size_t place;  // among the kernel's accesses
    std::size_t field;
    bool writes;
    analysis::Box box;
    analysis::Affine index;
  };
  /// Of one launch: what is known of thread 0's cell, and of the pivot.
  struct Fit {
    Place origin{};
    rewrite::Sides<std::optional<std::int64_t>> pivot{};
  };

  explicit PivotRun(Calls& calls) : calls_(&calls) {}

  bool find_fields(const Round& round);
  [[nodiscard]] std::optional<std::vector<std::optional<std::size_t>>> fields_of(
      const Launch& launch) const;
  /// The largest boxes come first.
  [[nodiscard]] std::optional<std::vector<Touch>> touches_of(const Launch& launch,
                                                             std::size_t part) const;
  bool find_form(const Round& round, const std::vector<std::vector<Touch>>& touches,
                 std::int64_t pitch);
  [[nodiscard]] Place origin_of(std::size_t part, const Touch& home) const;
  [[nodiscard]] bool fits(std::size_t part, const Touch& touch, rewrite::PivotTiles::Target target,
                          Fit& fit) const;
  [[nodiscard]] std::optional<Fit> fit_of(const Launch& launch, std::size_t part) const;

  Calls* calls_;
  rewrite::PivotTiles form_;
  std::string name_;  // of the form, for `Findings`
  std::vector<ir::View> fields_;
  std::vector<std::size_t> homes_;  // for each part, the access that says where a thread's cell is
  std::vector<const Callee*> callees_;
  std::vector<Round> rounds_;
  Place first_pivot_{};
};

}  // namespace holdfast::detail::optimize
