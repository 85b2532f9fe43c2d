#include "compile/builtin.hpp"

#include <algorithm>
#include <array>

#include "compile/code.hpp"
#include "compile/embedded.hpp"
#include "core/immortal.hpp"

namespace holdfast::detail::compile {
namespace {

constexpr std::array builtin_names{"transfer_1",  "transfer_16", "transfer_120", "repeat",
                                   "nothing",     "call_host",   "test",         "choose",
                                   "start_count", "count_down",  "fill_4",       "fill_8",
                                   "copy_4",      "copy_8",      "collect"};

struct Builtins {
  std::mutex mutex;
  std::map<std::string_view, std::shared_ptr<const code::Code>> files;
  std::array<code::KernelPointer, builtin_names.size()> kernels;
};

std::string_view file_of(Builtin which) {
  return which < Builtin::test      ? "transfer.cu"
         : which < Builtin::fill_4  ? "control.cu"
         : which < Builtin::collect ? "assign.cu"
                                    : "check.cu";
}

}  // namespace

std::shared_ptr<const code::Code> compile_builtins(Builtin one, Architecture gpu) {
  const std::string_view file = file_of(one);
  const auto text = std::ranges::find(embedded_files(), file, &EmbeddedFile::name)->text;
  const Where here = Where::current();
  auto source = std::make_shared<Source>(source_from_text(text, {.name = std::string(file)}, here));
  return compile_code(source, target_for(gpu), {}, here).code;
}

const code::Kernel& builtin(Builtin which, Architecture gpu) {
  auto& all = core::immortal<Builtins>();
  const auto index = static_cast<std::size_t>(which);
  const std::lock_guard lock(all.mutex);
  code::KernelPointer& kernel = all.kernels.at(index);
  if (kernel) return *kernel;

  auto& compiled = all.files[file_of(which)];
  if (!compiled) compiled = compile_builtins(which, gpu);
  kernel = code::own_kernel(compiled, core::cat("holdfast_", builtin_names.at(index)));
  return *kernel;
}

}  // namespace holdfast::detail::compile
