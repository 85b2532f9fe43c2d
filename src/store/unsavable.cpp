#include "store/unsavable.hpp"

#include <algorithm>

#include "code/lifted.hpp"
#include "compile/names.hpp"
#include "core/fields.hpp"
#include "core/overloaded.hpp"
#include "cuda/call.hpp"
#include "cuda/driver.hpp"
#include "ir/operation.hpp"
#include "store/file.hpp"

namespace holdfast::detail::store {
namespace {

constexpr std::string_view nest_the_rest = "; save the rest, and nest that with subgraph";

bool uses_handles(const code::Kernel& kernel) {
  const code::Architecture gpu = kernel.code->made_for();
  if (!code::has_ptx(kernel, gpu)) return false;
  bool uses = false;
  for (const auto* function : functions_reached_from(*code::lifted_as_written(kernel, gpu))) {
    for_each_instruction(*function, [&](const kernel::Instruction& one) {
      uses = uses || (one.opcode.addressing == kernel::Addressing::by_handle &&
                      !one.opcode.is_bulk_transfer());
    });
  }
  return uses;
}

/// Empty if it can be saved.
std::string obstacle_in(const ir::Node& node, std::set<const code::Kernel*>& seen) {
  const ir::Operation& operation = *node.operation;
  for (const ir::Derived* derived : ir::derived_in(operation.operands)) {
    if (derived->closure) return core::cat("takes what a derive function gives", nest_the_rest);
  }
  if (!node.kept.empty() && !operation.is_imported)
    return core::cat("keeps an object of this process alive", nest_the_rest);
  return core::match(
      operation.kind,
      [&](const ir::KernelLaunch& launch) -> std::string {
        if (launch.extras) return "has launch attributes, or a programmatic edge of its own";
        if (!launch.kernel->code)
          return "is compiled in, and its code was not found; compile it with PTX, as nvcc "
                 "-arch=sm_90 does";
        return seen.insert(launch.kernel.get()).second && uses_handles(*launch.kernel)
                   ? "uses a texture or a surface, whose handle holds only in this process"
                   : "";
      },
      [](const ir::HostCall&) {
        return core::cat("calls a function of this process", nest_the_rest);
      },
      [](const ir::Capture&) {
        return core::cat("calls a function of this process", nest_the_rest);
      },
      [](const ir::EventUse&) { return core::cat("uses an event of this process", nest_the_rest); },
      [](const ir::Embedded&) { return core::cat("is a graph of CUDA's own", nest_the_rest); },
      [](const ir::Native&) { return std::string("is a node that Holdfast only passes on"); },
      [](const ir::WholeGraph& whole) { return "runs as it is, because " + whole.why; },
      [](const auto&) { return std::string(); });
}

}  // namespace

void refuse_unsavable(const ir::Recording& recording) {
  std::set<const code::Kernel*> seen;
  for (ir::Id node = 0; node < recording.nodes.size(); ++node) {
    if (const std::string why = obstacle_in(recording.nodes[node], seen); !why.empty())
      refuse_file(describe_node(recording, node), ' ', why);
  }
  for (ir::Id param = 0; param < recording.params.size(); ++param) {
    if (!recording.initial_values[param].type->trivial)
      refuse_file(describe(recording, ir::ParamUse{param}), " is not trivially copyable");
  }
}

bool AddressFinder::is_address(std::uint64_t word) {
  // Asking the driver takes a microsecond, and a table of pointers starts with one.
  constexpr std::size_t most_asked = 1U << 14U;
  if (word >> 20U == 0 || word >> 57U != 0) return false;
  return ports_.has(word) || (word >> 32U != 0 && asked_.size() < most_asked &&
                              asked_.insert(word).second && cuda::driver().status == cudaSuccess &&
                              cuda::allocation_at(std::bit_cast<const void*>(word)) != 0);
}

bool AddressFinder::finds_any(const Type& type, const void* objects, std::size_t bytes) {
  const bool is_pointer = type.kind == Kind::pointer;
  if (!is_pointer && !core::may_hold_pointer(type) &&
      !(core::is_integer(type) && type.size == sizeof(void*)))
    return false;
  // Halves of two neighbours can spell an address, so look between words only in a packed struct.
  const bool is_aligned = type.fields[0] == 0 && type.size % sizeof(void*) == 0;
  const std::size_t step = is_aligned ? sizeof(void*) : std::min(type.alignment, sizeof(void*));
  for (std::size_t at = 0; at + sizeof(void*) <= bytes; at += step) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(objects) + at, sizeof word);
    if (is_pointer ? word != 0 : is_address(word)) return true;
  }
  return false;
}

std::map<std::string, std::string> first_values_of(const code::Code& code, AddressFinder& finder) {
  if (!code.is_loaded_by_others()) return code.first_values();
  std::map<std::string, std::string> values;
  for (const std::string& symbol : code.summary().used_variables) {
    const std::span<const std::byte> memory = code.memory_of(code.number_of(symbol));
    if (memory.empty() || symbol.starts_with("_ZTV"))
      continue;  // the loader makes a class's table anew
    std::string& bytes = values[symbol] = std::string(memory.size(), '\0');
    cuda::call<cudaMemcpy>(static_cast<void*>(bytes.data()),
                           static_cast<const void*>(memory.data()), memory.size(),
                           cudaMemcpyDefault);
    if (code.summary().variables.at(symbol).holds_functions ||
        finder.finds_any(*type_of<std::uint64_t>, bytes.data(), bytes.size()))
      refuse_file("the variable ", core::in_quotes(compile::source_name(symbol)),
                  " holds an address of this process; pass that to the kernels instead");
  }
  return values;
}

}  // namespace holdfast::detail::store
