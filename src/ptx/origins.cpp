#include "ptx/origins.hpp"

#include <algorithm>
#include <utility>

namespace holdfast::detail::ptx {
namespace {

using From = Origin::Kind;

constexpr std::size_t most_rounds = 64;

Origin joined(Origin a, Origin b) {
  if (a.kind == From::unset || b.kind == From::unset) return a.kind == From::unset ? b : a;
  return a == b ? a : Origin{From::mixed};
}

bool is_traced(Origin origin) { return origin.kind > From::on_chip; }

Origin computed(const Origins& origins, const Operation& operation) {
  std::vector<Origin> in;
  for (const Input& input : operation.inputs) in.push_back(origins.of(input));
  if (std::ranges::count(in, Origin{}) > 0) return {};
  const Verb verb = operation.arithmetic.verb;
  const auto is_number = [&](std::size_t i) { return in[i].kind == From::number; };
  if (std::ranges::none_of(in, is_traced)) {
    // Every way to a block's own memory starts from a name, and adds numbers to it.
    const bool keeps = in.size() == 1 || verb == Verb::add ||
                       (verb == Verb::multiply_add && is_number(0) && is_number(1));
    if (verb == Verb::select) return joined(in[0], in[1]);
    return {keeps && std::ranges::count(in, Origin{From::on_chip}) == 1 ? From::on_chip
                                                                        : From::number};
  }
  if (verb >= Verb::equal && verb <= Verb::at_least) return {From::number};
  if (operation.arithmetic.result.bits != 64) return {From::mixed};
  if (verb == Verb::move || ((verb == Verb::add || verb == Verb::subtract) && is_number(1)))
    return in[0];
  if (verb == Verb::add && is_number(0)) return in[1];
  if (verb == Verb::subtract && in[0] == in[1] && in[0].kind == From::buffer) return {From::number};
  if (verb == Verb::multiply_add && is_number(0) && is_number(1)) return in[2];
  return verb == Verb::select ? joined(in[0], in[1]) : Origin{From::mixed};
}

Origin result_of(const Origins& origins, const Operation& operation,
                 const std::vector<bool>& are_buffers) {
  if (operation.kind == Operation::Kind::computes ||
      operation.kind == Operation::Kind::meets_warp) {
    const Origin origin = computed(origins, operation);
    return operation.kind == Operation::Kind::meets_warp && origin.kind > From::number
               ? Origin{From::mixed}
               : origin;
  }
  if (operation.kind != Operation::Kind::loads_parameter) return {From::number};
  const Origin address = origins.of(operation.inputs[0]);
  if (address.kind != From::parameter)
    return address.kind == From::unset ? address : Origin{From::mixed};
  if (!are_buffers[address.argument]) return {From::number};
  return operation.bytes == 8 && operation.results.size() == 1
             ? Origin{From::buffer, address.argument}
             : Origin{From::mixed};
}

}  // namespace

std::optional<std::size_t> Origins::argument_of(const Operation& operation) const {
  if (operation.kind != Operation::Kind::accesses || of(operation.inputs[0]).kind != From::buffer)
    return std::nullopt;
  return of(operation.inputs[0]).argument;
}

Origins trace_origins(const Listing& listing, const std::vector<bool>& are_buffers) {
  Origins origins{{},
                  std::vector<Origin>(listing.register_bytes.size()),
                  std::vector<bool>(are_buffers.size()),
                  std::vector<bool>(are_buffers.size())};
  std::fill_n(origins.registers.begin(), on_chip_address, Origin{From::number});
  origins.registers[on_chip_address] = {From::on_chip};
  for (std::size_t i = 0; i < are_buffers.size(); ++i)
    origins.registers[first_parameter + i] = {From::parameter, i};

  for (std::size_t round = 0, changes = 1; std::exchange(changes, 0) > 0; ++round) {
    if (round == most_rounds) return {"its addresses are too tangled to trace"};
    for (const Operation& operation : listing.operations) {
      for (const Register result : operation.results) {
        const Origin origin =
            joined(origins.registers[result], result_of(origins, operation, are_buffers));
        if (std::exchange(origins.registers[result], origin) != origin) ++changes;
      }
    }
  }

  for (const Operation& operation : listing.operations) {
    if (operation.kind != Operation::Kind::accesses && operation.kind != Operation::Kind::on_chip)
      continue;
    if (origins.problem.empty() &&
        std::any_of(operation.inputs.begin() + 1, operation.inputs.end(),
                    [&](const Input& value) { return is_traced(origins.of(value)); }))
      origins.problem = "it stores an address";
    if (const auto argument = origins.argument_of(operation)) {
      (operation.writes ? origins.writes : origins.reads)[*argument] = true;
      if (!operation.results.empty()) origins.reads[*argument] = true;
    } else if (origins.problem.empty() && operation.kind == Operation::Kind::accesses &&
               origins.of(operation.inputs[0]).kind != From::on_chip) {
      origins.problem = "it has an access that cannot be traced to one buffer";
    }
  }
  return origins;
}

}  // namespace holdfast::detail::ptx
