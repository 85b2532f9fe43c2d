#include "check/modules.hpp"

#include "ptx/lines.hpp"
#include "rewrite/inline.hpp"

namespace holdfast::detail::check {

namespace {

/// Returns the problem, if there is one.
std::string prepare(CheckedKernel& one, const kernel::FunctionPointer& kernel,
                    std::span<const analysis::Argument> arguments) {
  if (!kernel->problem.empty()) return kernel->problem;
  std::vector<bool> are_buffers;
  for (const analysis::Argument& argument : arguments)
    are_buffers.push_back(argument.buffer_bytes.has_value());
  one.info.emplace(rewrite::with_calls_inlined(kernel), are_buffers);
  std::optional<analysis::Slice> slice = slice_of(*one.info, arguments, {.is_for_checking = true});
  if (!slice) return "its loops or indices do too much to follow";
  one.slice = std::move(*slice);
  return {};
}

}  // namespace

std::string Modules::problem_with(const code::Kernel& kernel) const {
  const bool has_ptx = code::has_ptx(kernel, gpu_) &&
                       code::summary_of(kernel, gpu_)->parameters.size() == kernel.own_parameters();
  return has_ptx ? "" : "Holdfast does not have its PTX";
}

const CheckedKernel& Modules::checked_kernel(const code::Kernel& kernel,
                                             std::span<const analysis::Argument> arguments) {
  std::string sorts;
  for (const analysis::Argument& argument : arguments)
    sorts += argument.buffer_bytes == 0U ? '0'
             : argument.buffer_bytes     ? 'b'
             : argument.value.empty()    ? '?'
                                         : 'v';
  std::shared_ptr<const CheckedKernel>& known = checked_[{&kernel, sorts}];
  if (known) return *known;
  known = kernel.code->derived(core::cat("checked ", kernel.key(), ' ', gpu_, ' ', sorts), [&] {
    const auto made = std::make_shared<CheckedKernel>();
    made->problem = prepare(*made, code::lifted(kernel, gpu_), arguments);
    return std::shared_ptr<const CheckedKernel>(made);
  });
  return *known;
}

const std::string& Modules::place_of(const code::Kernel& kernel,
                                     const kernel::Instruction& access) {
  const auto [marked, is_new] = with_lines_.try_emplace(kernel.code.get());
  if (is_new) marked->second = ptx::read(kernel.code->ptx_with_lines(gpu_));
  std::vector<std::string>& places = places_[access.place.function];
  if (places.empty()) places = places_of_accesses(*access.place.function, marked->second);
  return places[access.place.statement];
}

}  // namespace holdfast::detail::check
