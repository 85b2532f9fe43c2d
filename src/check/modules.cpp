#include "check/modules.hpp"

#include "ptx/lines.hpp"

namespace holdfast::detail::check {

namespace {

/// Returns the problem, if there is one.
std::string prepare(Defendant& one, const ptx::Function& kernel, const ptx::Symbols& symbols,
                    std::span<const ptx::Argument> arguments) {
  one.inlined = inline_calls(kernel, symbols);
  one.listing = list(one.inlined.kernel, symbols, ptx::Purpose::checking);
  if (!one.listing.problem.empty()) return one.listing.problem;
  std::vector<bool> are_buffers;
  for (const ptx::Argument& argument : arguments)
    are_buffers.push_back(argument.buffer_bytes.has_value());
  one.origins = trace_origins(one.listing, are_buffers);
  if (one.origins.registers.empty()) return one.origins.problem;
  std::optional<ptx::Slice> slice = ptx::slice(one.listing, one.origins, arguments, std::nullopt);
  if (!slice) return "it does too much to follow";
  one.slice = std::move(*slice);
  return {};
}

}  // namespace

std::string Modules::problem_with(const code::Kernel& kernel) const {
  const ptx::KernelSummary* summary = code::summary_of(kernel, gpu_);
  const bool has_ptx = summary != nullptr && !kernel.code->binary(gpu_).ptx.empty() &&
                       summary->parameters.size() == kernel.parameters.size();
  return has_ptx ? "" : "Holdfast does not have its PTX";
}

const Modules::Parsed& Modules::of(const code::Kernel& kernel) {
  std::shared_ptr<const Parsed>& parsed = parsed_[kernel.code.get()];
  if (!parsed)
    parsed = kernel.code->derived(core::cat("parsed ", gpu_), [&] {
      return std::make_shared<const Parsed>(kernel.code->binary(gpu_).ptx);
    });
  return *parsed;
}

const Defendant& Modules::defendant_for(const code::Kernel& kernel,
                                        std::span<const ptx::Argument> arguments) {
  std::string sorts;
  for (const ptx::Argument& argument : arguments)
    sorts += argument.buffer_bytes == 0U ? '0'
             : argument.buffer_bytes     ? 'b'
             : argument.value.empty()    ? '?'
                                         : 'v';
  std::shared_ptr<const Defendant>& known = defendants_[{&kernel, sorts}];
  if (known) return *known;
  known = kernel.code->derived(core::cat("listed ", kernel.symbol, ' ', gpu_, ' ', sorts), [&] {
    const auto made = std::make_shared<Defendant>();
    made->problem = prepare(*made, function_of(kernel), of(kernel).symbols, arguments);
    return std::shared_ptr<const Defendant>(made);
  });
  return *known;
}

const ptx::Module& Modules::with_lines(const code::Kernel& kernel) {
  const auto known = with_lines_.find(kernel.code.get());
  return known != with_lines_.end()
             ? known->second
             : with_lines_[kernel.code.get()] = ptx::read(kernel.code->ptx_with_lines(gpu_));
}

const std::vector<std::string>& Modules::places_in(const code::Kernel& kernel,
                                                   const ptx::Function& function) {
  std::vector<std::string>& places = places_[&function];
  if (places.empty()) places = places_of_accesses(function, with_lines(kernel));
  return places;
}

}  // namespace holdfast::detail::check
