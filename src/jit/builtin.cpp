#include "jit/builtin.hpp"

#include <algorithm>
#include <array>

#include "core/immortal.hpp"
#include "jit/embedded.hpp"

namespace holdfast::jit {
namespace {

constexpr std::array names{"transfer_1",  "transfer_16", "transfer_120", "repeat",
                           "nothing",     "call_host",   "test",         "choose",
                           "start_count", "count_down"};

struct Builtins {
  std::mutex mutex;
  std::map<std::string_view, std::shared_ptr<const Image>> images;
  std::array<KernelPointer, names.size()> kernels;
};

}  // namespace

const Kernel& builtin(Builtin which, Architecture gpu) {
  auto& all = core::immortal<Builtins>();
  const auto index = static_cast<std::size_t>(which);
  const std::lock_guard lock(all.mutex);
  KernelPointer& kernel = all.kernels.at(index);
  if (kernel) return *kernel;

  const std::string_view file = which < Builtin::test ? "transfer.cu" : "control.cu";
  auto& image = all.images[file];
  if (!image) {
    const auto text = std::ranges::find(embedded_files(), file, &EmbeddedFile::name)->text;
    const Where here = Where::current();
    auto source =
        std::make_shared<Source>(source_from_text(text, {.name = std::string(file)}, here));
    image = std::make_shared<Image>(source, target_for(gpu), std::vector<std::string>{}, here);
  }
  kernel = own_kernel(image, core::cat("holdfast_", names.at(index)));
  return *kernel;
}

}  // namespace holdfast::jit
