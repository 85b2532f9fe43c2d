#include "ptx/tile_thread.hpp"

#include <algorithm>

namespace holdfast::detail::ptx {
namespace {

using core::cat;

class ThreadWriter {
  using Kind = Operation::Kind;

 public:
  ThreadWriter(const Tiles& tiles, const Tiles::Part& part, const TileCell& cell, Prelude& code,
               const NewNames& variables)
      : tiles_(tiles),
        part_(part),
        listing_(*part.threads.listing),
        origins_(*part.threads.origins),
        cell_(cell),
        code_(code),
        variables_(variables),
        invariants_(listing_.register_bytes.size()),
        has_stored_(tiles.fields.size()) {}

  void write() && {
    const std::string exists = name_invariants();
    code_.line("{");
    for (Register one = 0; one < invariants_.size(); ++one) {
      if (listing_.is_declared(one) && is_local(one))
        code_.line(
            print(Statement(register_declaration(listing_.register_bytes[one], name_of(one)))));
    }
    const std::size_t end = listing_.operations.size() - 1;
    if (const std::string runs = cell_.is_within(part_.margin, exists); !runs.empty())
      code_.line("@!", runs, " bra $hf_at", end, ';');
    const std::vector<bool> are_targets = branch_targets(listing_);
    auto distances = part_.threads.distances.begin();
    for (std::size_t i = 0; i < end; ++i) {
      const Operation& operation = listing_.operations[i];
      if (are_targets[i]) code_.line("$hf_at", i, ':');
      if (!operation.results.empty() && !is_local(operation.results[0])) continue;
      const Naming naming = [&](Register one) { return name_of(one); };
      Instruction instruction = respelled(listing_, operation, naming, naming);
      if (operation.kind == Kind::branches || operation.kind == Kind::ends) {
        instruction.opcode = "bra";
        instruction.operands = {
            {.text = cat("$hf_at", operation.kind == Kind::ends ? end : operation.target)}};
      }
      for (Operand& operand : instruction.operands) rename(operand, variables_);
      origins_.argument_of(operation) ? add_access(operation, std::move(instruction), *distances++)
                                      : code_.line(print(Statement(instruction)));
    }
    code_.line("$hf_at", end, ": }");
  }

 private:
  /// An address is cheap to compute again, and would hold two registers for each cell.
  [[nodiscard]] bool is_local(Register one) const {
    return invariants_[one].empty() || origins_.registers[one].kind == Origin::Kind::buffer;
  }
  [[nodiscard]] std::string name_of(Register one) const {
    return is_local(one) ? cat("%hf_r", one) : invariants_[one];
  }

  /// Moves to the prelude what depends only on the cell and the arguments. Returns whether the cell
  /// has a thread.
  std::string name_invariants() {
    const auto owner = cell_.owner(part_.threads);
    for (std::size_t digit = 0; digit < Digits().size(); ++digit) {
      invariants_[index_register(digit)] = owner.at(digit);
      // With the zero, the assembler knows no more of the shape than it did.
      invariants_[size_register(digit)] =
          code_.value("add.u32", 4, zero(4), part_.threads.grid.radices().at(digit));
    }
    for (std::size_t i = 0; i < part_.slots.size(); ++i)
      invariants_[first_parameter + i] = cat("hf_slot", part_.slots[i]);

    std::vector<std::size_t> assignments(invariants_.size());
    for (const Operation& operation : listing_.operations) {
      for (const Register result : operation.results) ++assignments[result];
    }
    const auto is_set_once = [&](Register one) { return assignments[one] == 1; };
    const auto is_invariant = [&](const Input& input) {
      return input.from == Input::constant || input.from == other_number ||
             !invariants_[input.from].empty();
    };
    for (const Operation& operation : listing_.operations) {
      // In a cell without a thread, a computed index could be far outside the parameter.
      const bool is_indexed = operation.kind == Operation::Kind::loads_parameter &&
                              listing_.is_declared(operation.inputs.at(0).from);
      if (!is_pure(listing_, operation) || is_indexed || operation.guard ||
          !std::ranges::all_of(operation.results, is_set_once) ||
          !std::ranges::all_of(operation.inputs, is_invariant))
        continue;
      std::vector<std::size_t> bytes;
      const Naming result = [&](Register one) {
        bytes.push_back(listing_.register_bytes[one]);
        return Prelude::result(bytes.size() - 1);
      };
      const Statement moved =
          respelled(listing_, operation, result, [&](Register one) { return invariants_[one]; });
      const std::vector<std::string>& names = code_.shared(print(moved), bytes);
      for (std::size_t i = 0; i < names.size(); ++i) invariants_[operation.results[i]] = names[i];
    }
    return owner.back();
  }

  std::string zero(std::size_t bytes) {
    const std::string word = code_.value("ld.param.u32", 4, "[hf_zero]");
    return bytes == 4 ? word : code_.value(cat("cvt.u", 8 * bytes, ".u32"), bytes, word);
  }

  /// At a border, an access may go to another neighbour than it does inside. Its own address says
  /// which.
  std::string shared_address(const Operation& operation, std::size_t field,
                             const std::vector<std::int64_t>& distances) {
    const auto offset_for = [&](std::int64_t distance) {
      return cell_.shared_offset(field, tiles_.lattice.offset_of(distance));
    };
    const std::int64_t usual = offset_for(distances[0]);
    const auto bytes = static_cast<std::int64_t>(operation.bytes);
    const Input& address = operation.inputs[0];
    std::string base = cell_.shared_base(field);
    for (const std::int64_t distance : distances) {
      if (offset_for(distance) == usual) continue;
      const std::string start = code_.value(
          "ld.param.u64", 8, cat("[hf_slot", part_.slots[*origins_.argument_of(operation)], ']'));
      const std::string own =
          invariants_[address.from].empty() ? name_of(address.from) : invariants_[address.from];
      const std::string from_start =
          code_.value("cvt.u32.u64", 4, code_.value("sub.s64", 8, own, start));
      const std::string from_cell =
          code_.value("mad.lo.s32", 4, cell_.element(), -bytes, from_start);
      const std::string goes_there = code_.value(
          "setp.eq.s32", 0, from_cell,
          static_cast<std::int32_t>(distance * bytes - static_cast<std::int64_t>(address.bits)));
      base = code_.value(
          "selp.b32", 4,
          code_.value("add.s32", 4, cell_.shared_base(field), offset_for(distance) - usual), base,
          goes_there);
    }
    return cat('[', base, '+', usual, ']');
  }

  void add_access(const Operation& operation, Instruction access,
                  const std::vector<std::int64_t>& distances) {
    if (distances.empty()) return;
    drop_read_only_mark(access);
    const std::optional<std::size_t> field = part_.fields[*origins_.argument_of(operation)];
    if (field) {
      const std::string_view vector = access.has(".v2") ? ".v2" : access.has(".v4") ? ".v4" : "";
      access.opcode =
          cat(access.root(), ".shared", vector, access.opcode.substr(access.opcode.rfind('.')));
      access.operands.resize(2);
      access.operands[operation.writes ? 0 : 1] = {
          .text = shared_address(operation, *field, distances)};
    }
    code_.line(print(Statement(access)));
    if (field && operation.writes) has_stored_[*field] = true;
    if (!field || !has_stored_[*field]) return;
    // Were the assembler to see where a value came from, it might fold what the GPU would round.
    for (const Register result : operation.results) {
      const std::size_t bytes = listing_.register_bytes[result];
      if (bytes >= 2 && bytes <= 8)
        code_.line("xor.b", 8 * bytes, ' ', name_of(result), ", ", name_of(result), ", ",
                   zero(bytes), ';');
    }
  }

  const Tiles& tiles_;
  const Tiles::Part& part_;
  const Listing& listing_;
  const Origins& origins_;
  const TileCell& cell_;
  Prelude& code_;
  const NewNames& variables_;
  std::vector<std::string> invariants_;  // for each register, its name in the prelude; or empty
  std::vector<bool> has_stored_;         // for each field
};

}  // namespace

void write_thread(const Tiles& tiles, const Tiles::Part& part, const TileCell& cell, Prelude& code,
                  const NewNames& variables) {
  ThreadWriter(tiles, part, cell, code, variables).write();
}

}  // namespace holdfast::detail::ptx
