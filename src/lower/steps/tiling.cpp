#include "ir/tiling.hpp"

#include <gsl/narrow>

#include <algorithm>

#include "lifetime/memory.hpp"
#include "lower/nodes.hpp"
#include "lower/steps/rewrite.hpp"

namespace holdfast::detail::lower {
namespace {

class TilingWriter {
 public:
  TilingWriter(Writer& out, const ir::Tiling& tiling)
      : out_(out), environment_(out.environment()), tiling_(tiling) {}

  [[nodiscard]] bool can_run() const {
    const auto fits = [&](const ir::Tiling::Kernel& launch) {
      const cuda::Function& function =
          environment_.functions.get(*launch.kernel, rewrite::Prologue::none);
      return function.most_threads >= ir::Geometry::volume(launch.shape.block) &&
             function.most_shared_bytes >= launch.shape.shared_bytes;
    };
    const auto all_fit = [&](const ir::Tiling::Launch& launch) {
      return fits(launch) && std::ranges::all_of(launch.tails, fits);
    };
    return std::ranges::all_of(tiling_.launches, all_fit) && holds(out_, tiling_) && has_spares();
  }

  void write() const {
    for (const std::size_t number : spares()) out_.keep(spare(number));
    if (tiling_.is_repeat) return write_repeat(out_.step().members[0]);
    for (std::size_t i = 0; i < tiling_.launches.size(); ++i) {
      write_in_line(tiling_.launches[i], i, 0, i + 1 == tiling_.launches.size());
      for (const ir::Tiling::Kernel& tail : tiling_.launches[i].tails) {
        out_.arguments().put(0U);
        out_.following_kernel(with_last_arguments(tail), tail.shape);
      }
    }
  }

 private:
  [[nodiscard]] std::set<std::size_t> spares() const {
    std::set<std::size_t> numbers;
    for (const ir::Tiling::Field& field : tiling_.fields) numbers.insert(field.spare);
    if (tiling_.handover) numbers.insert(*tiling_.handover);
    return numbers;
  }

  [[nodiscard]] std::shared_ptr<const cuda::Block>& spare(std::size_t number) const {
    return environment_.lasting.spares[{number, environment_.plan.spares[number]}];
  }

  [[nodiscard]] bool has_spares() const try {
    for (const std::size_t number : spares()) {
      if (auto& own = spare(number); !own)
        own = lifetime::allocate(environment_.context, Space::device,
                                 environment_.plan.spares[number]);
    }
    return true;
  } catch (const cuda::Failure& failure) {
    if (failure.code() != cudaErrorMemoryAllocation) throw;
    environment_.lasting.drop_unused_spares();
    return false;
  }

  /// Puts its arguments. An even launch writes the spares, and an odd one reads them.
  [[nodiscard]] const cuda::Function& prepare(const ir::Tiling::Launch& launch,
                                              std::uint64_t number, std::uint64_t skipped,
                                              bool is_last) const {
    ArgumentPack& arguments =
        out_.arguments().put(0U, gsl::narrow<unsigned>(skipped), is_last ? 1U : 0U);
    for (const std::size_t i : launch.fields) {
      std::byte* const own = out_.state().address(tiling_.fields[i].view);
      std::byte* const other = spare(tiling_.fields[i].spare)->data();
      number % 2 == 0 ? arguments.put(own, own, other) : arguments.put(own, other, own);
    }
    return with_last_arguments(launch);
  }

  [[nodiscard]] const cuda::Function& with_last_arguments(const ir::Tiling::Kernel& launch) const {
    ArgumentPack& arguments = out_.environment().arguments;
    put_slots(out_, arguments, launch.slots);
    if (launch.handover) arguments.put(spare(*tiling_.handover)->data() + *launch.handover);
    return environment_.functions.get(*launch.kernel, rewrite::Prologue::none, launch.shape, {});
  }

  void write_in_line(const ir::Tiling::Launch& launch, std::uint64_t number, std::uint64_t skipped,
                     bool is_last) const {
    const cuda::Function& function = prepare(launch, number, skipped, is_last);
    number == 0 ? out_.kernel(function, launch.shape)
                : out_.following_kernel(function, launch.shape);
  }

  void write_repeat(Id node) const {
    const ir::Tiling::Launch& launch = tiling_.launches[0];
    const std::uint64_t depth = tiling_.depth;
    const std::uint64_t rounds = rounds_of(out_, node);
    const auto [entry, is_first] = environment_.unrolled.try_emplace(&tiling_);
    const std::uint64_t launches = entry->second =
        launches_in_line(rounds, depth, is_first ? std::nullopt : std::optional(entry->second));
    for (std::uint64_t i = 0; i < launches; ++i)
      write_in_line(launch, i, depth - (rounds * (i + 1) / launches - rounds * i / launches),
                    i + 1 == launches);
    if (launches > 0) return;

    const std::uint64_t pairs = rounds > 0 ? (rounds - 1) / (2 * depth) : 0;
    const std::uint64_t rest = rounds - pairs * 2 * depth;
    write_rounds(out_, node, pairs, [&] {
      for (const unsigned number : {0U, 1U})
        out_.kernel(prepare(launch, number, 0, false), launch.shape);
    });
    for (const unsigned number : {0U, 1U})
      out_.kernel(prepare(launch, number, depth - (rest + number) / 2, number == 1), launch.shape,
                  rounds > 0);
  }

  Writer& out_;
  Environment& environment_;
  const ir::Tiling& tiling_;
};

}  // namespace

void write(Writer& out, const ir::Step::Tiled& tiled) {
  const ir::Tiling& tiling = *tiled.tiling;
  const TilingWriter writer(out, tiling);
  std::set<const ir::Rewrite*>& apart = out.environment().taken_apart;
  if (!apart.contains(&tiling) && writer.can_run()) return writer.write();
  // Its plain nodes may happen to be as many, and of the same kinds.
  if (apart.insert(&tiling).second && !out.is_adding()) return out.refuse_update();
  tiling.is_repeat ? write_node(out, out.step().members[0]) : write_apart(out, tiling);
}

}  // namespace holdfast::detail::lower
