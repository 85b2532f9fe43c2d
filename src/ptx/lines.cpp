#include "ptx/lines.hpp"

#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "ptx/tokens.hpp"

namespace holdfast::detail::ptx {
namespace {

const Instruction* as_access(const Statement& statement) {
  const auto* instruction = std::get_if<Instruction>(&statement);
  if (instruction == nullptr || instruction->opcode.find(".param") != std::string::npos)
    return nullptr;
  const bool meets = instruction->opcode.starts_with("bar") ||
                     instruction->opcode.find(".sync") != std::string::npos;
  return meets || std::ranges::count(instruction->operands, Operand::Form::address,
                                     &Operand::form) > 0
             ? instruction
             : nullptr;
}

/// A file's number, a line and a column.
using Location = std::array<std::uint64_t, 3>;

Location take_location(std::string_view& rest) {
  Location location{};
  for (std::uint64_t& number : location) number = integer_in(take_token(rest).text).value_or(0);
  return location;
}

/// Each access's opcode, and its place in the function's own file: what is inlined from a header,
/// such as `atomicAdd`, is where it was called.
std::vector<std::pair<std::string_view, Location>> locate(const Function& function) {
  std::vector<std::pair<std::string_view, Location>> accesses;
  std::map<Location, Location> shown_as;
  Location current{};
  std::uint64_t own_file = 0;
  for (const Statement& statement : *function.body) {
    if (const Instruction* access = as_access(statement))
      accesses.emplace_back(access->opcode, current);
    const auto* directive = std::get_if<Directive>(&statement);
    if (directive == nullptr || directive->name != ".loc") continue;
    std::string_view rest = directive->arguments.source;
    const Location stated = current = take_location(rest);
    if (own_file == 0) own_file = stated[0];
    constexpr std::string_view mark = "inlined_at";
    if (const auto at = rest.find(mark); at != std::string_view::npos && stated[0] != own_file) {
      rest.remove_prefix(at + mark.size());
      const Location caller = take_location(rest);
      current = shown_as.try_emplace(caller, caller).first->second;
    }
    shown_as[stated] = current;
  }
  return accesses;
}

std::string file_name_in(std::string_view literal) {
  const std::size_t start =
      literal.rfind('/') == std::string_view::npos ? 1 : literal.rfind('/') + 1;
  std::string name;
  for (std::size_t i = start; i + 1 < literal.size(); ++i) {
    const auto octal =
        literal[i] == '\\' ? integer_in(core::cat('0', literal.substr(i + 1, 3))) : std::nullopt;
    if (literal[i] == '\\') i += octal ? 3U : 1U;
    name += octal ? static_cast<char>(*octal) : literal[std::min(i, literal.size() - 1)];
  }
  return core::printable(name);
}

}  // namespace

std::vector<std::string> places_of_accesses(const Function& function, const Module& marked) {
  std::vector<std::pair<std::string_view, Location>> located;
  std::map<std::uint64_t, std::string> files;
  for (const Item& item : marked.items) {
    const auto* twin = std::get_if<Function>(&item);
    if (twin != nullptr && twin->body && twin->name == function.name) located = locate(*twin);
    const auto* directive = std::get_if<Directive>(&item);
    if (directive == nullptr || directive->name != ".file") continue;
    std::string_view rest = directive->arguments.source;
    const std::uint64_t number = integer_in(take_token(rest).text).value_or(0);
    files[number] = file_name_in(take_token(rest).text);
  }
  const auto opcode = [](const auto& access) { return access.first; };
  if (!std::ranges::equal(locate(function), located, {}, opcode, opcode)) located.clear();

  std::vector<std::string> places;
  std::size_t next = 0;
  for (const Statement& statement : *function.body) {
    std::string& place = places.emplace_back();
    if (as_access(statement) == nullptr) continue;
    const auto [file, line, column] = next < located.size() ? located[next++].second : Location{};
    const std::string text = print(statement);
    place = line > 0 && files.contains(file)
                ? core::cat(files[file], ':', line)
                : core::cat('`', core::printable(text.substr(1, text.size() - 3)),
                            "` (compile with -lineinfo to see its line)");
  }
  return places;
}

}  // namespace holdfast::detail::ptx
