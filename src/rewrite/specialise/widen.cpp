#include "rewrite/specialise/widen.hpp"

#include <set>

#include "core/text.hpp"
#include "rewrite/specialise/low_bits.hpp"

namespace holdfast::detail::rewrite {
namespace {

constexpr std::size_t most_bytes = 16;
constexpr std::size_t most_elements = 4;

class Widener {
 public:
  Widener(Builder& out, std::span<Trace> lanes, kernel::Value x)
      : out_(out),
        lanes_(lanes),
        x_(x),
        varying_{x.id},
        widths_(lanes[0].size(), 1),
        is_written_(widths_.size()) {}

  void run(Builder::Label otherwise) && {
    for (std::size_t at = 0; at < widths_.size(); ++at) visit(at);
    if (std::ranges::count(widths_, 1U) == std::ssize(widths_))
      throw kernel::Unsupported{"no neighbouring threads go to neighbouring elements"};
    out_.jump_if({test(), true}, otherwise);
    for (std::size_t at = 0; at < widths_.size(); ++at) {
      for (std::size_t lane = 0; lane < lanes_.size() && !is_written_[at]; lane += widths_[at])
        widths_[at] > 1 ? out_.add(widened(at, lane)) : write(out_, lanes_[lane][at]);
    }
  }

 private:
  static std::vector<Operand> needs_of(const Traced& traced) {
    std::vector<Operand> needs = traced.instruction.inputs;
    if (traced.guard) needs.emplace_back(*traced.guard);
    return needs;
  }

  static bool is_among(const Operand& operand, const std::set<std::uint32_t>& values) {
    return operand.is_value() && values.contains(operand.index);
  }

  void visit(std::size_t at) {
    const Traced& traced = lanes_[0][at];
    if (traced.access != nullptr) widths_[at] = width_of(traced);
    const std::vector<Operand> needs = needs_of(traced);
    const auto needs_any = [&](const std::set<std::uint32_t>& values) {
      return std::ranges::any_of(needs, [&](const Operand& one) { return is_among(one, values); });
    };
    const bool is_late = !traced.instruction.opcode.is_pure() || needs_any(late_);
    for (const kernel::Value result : traced.instruction.results) {
      places_[result.id] = at;
      if (is_late) late_.insert(result.id);
      if (is_late || needs_any(varying_)) varying_.insert(result.id);
    }
    low_bits_.note(traced);
  }

  /// Within a buffer of under 4 GiB, addresses whose low bits are neighbours are neighbours.
  [[nodiscard]] std::size_t width_of(const Traced& traced) const {
    const Instruction& access = traced.instruction;
    const bool loads = access.opcode.op == Op::ld && access.layout == "r[i]";
    const bool stores = access.opcode.op == Op::st && access.layout == "[i]i";
    if ((!loads && !stores) || traced.access->is_ambiguous || access.opcode.has_other_modifier ||
        (stores && !access.inputs[1].is_value()) || is_among(access.inputs[0], late_) ||
        (traced.guard && is_among(*traced.guard, late_)))
      return 1;
    const std::size_t bytes = access.opcode.bytes();
    const std::size_t width = std::min({lanes_.size(), most_elements, most_bytes / bytes});
    LowBits address = low_bits_(access.inputs[0]);
    const auto step = address.terms.extract(x_);
    const auto varies = [&](const auto& term) { return is_among(term.first, varying_); };
    return width > 1 && step && step.mapped() == bytes && address.constant % (width * bytes) == 0 &&
                   std::ranges::none_of(address.terms, varies)
               ? width
               : 1;
  }

  /// Writes what a value needs, for all lanes.
  void work_out(const Operand& wanted) {
    std::set<std::size_t> needed;
    for (std::vector open{wanted}; !open.empty();) {
      const Operand one = open.back();
      open.pop_back();
      const auto place = one.is_value() ? places_.find(one.index) : places_.end();
      if (place == places_.end() || is_written_[place->second] ||
          !needed.insert(place->second).second)
        continue;
      std::ranges::copy(needs_of(lanes_[0][place->second]), std::back_inserter(open));
    }
    for (const std::size_t at : needed) {
      for (const Trace& lane : lanes_) write(out_, lane[at]);
      is_written_[at] = true;
    }
  }

  Operand test() {
    Operand holds = out_.compute("mov.pred", {-1});
    for (std::size_t at = 0; at < widths_.size(); ++at) {
      if (widths_[at] == 1) continue;
      const Traced& first = lanes_[0][at];
      work_out(first.instruction.inputs[0]);
      if (first.guard) work_out(*first.guard);
      const Operand& address = first.instruction.inputs[0];
      const Operand low = out_.compute("cvt.u32.u64", {address.plus(0 - address.bits)});
      const Operand rest = out_.compute(
          "and.b32", {out_.compute("add.u32", {low, static_cast<std::int32_t>(address.bits)}),
                      widths_[at] * first.instruction.opcode.bytes() - 1});
      holds = out_.compute("and.pred", {holds, out_.compute("setp.eq.u32", {rest, 0})});
      for (const Trace& lane : lanes_) {
        if (lane[at].guard) holds = out_.compute("and.pred", {holds, *lane[at].guard});
      }
    }
    return holds;
  }

  [[nodiscard]] Instruction widened(std::size_t at, std::size_t first) const {
    const Instruction& own = lanes_[first][at].instruction;
    std::vector<kernel::Value> results;
    std::vector inputs{own.inputs[0]};
    for (const Trace& lane : lanes_.subspan(first, widths_[at])) {
      const Instruction& one = lane[at].instruction;
      own.opcode.writes ? inputs.push_back(one.inputs[1]) : results.push_back(one.results[0]);
    }
    std::string spelling = own.opcode.spelling();
    spelling.insert(spelling.rfind('.'), core::cat(".v", widths_[at]));
    return kernel::make_instruction(spelling, std::move(results), std::move(inputs));
  }

  Builder& out_;
  std::span<Trace> lanes_;
  Operand x_;
  // Of the first lane.
  std::set<std::uint32_t> varying_;  // from lane to lane
  std::set<std::uint32_t> late_;     // not known before memory is touched
  std::map<std::uint32_t, std::size_t> places_;
  LowBitsOf low_bits_;
  // For each instruction.
  std::vector<std::size_t> widths_;
  std::vector<bool> is_written_;
};

}  // namespace

void write_wide(Builder& out, std::span<Trace> lanes, kernel::Value x, Builder::Label otherwise) {
  const auto spelling = [](const Traced& one) { return one.instruction.opcode.spelling(); };
  for (const Trace& lane : lanes) {
    if (!std::ranges::equal(lane, lanes[0], {}, spelling, spelling))
      throw kernel::Unsupported{"its threads' code differs"};
  }
  Widener(out, lanes, x).run(otherwise);
}

}  // namespace holdfast::detail::rewrite
