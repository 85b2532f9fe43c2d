#include "core/trace_range.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

namespace holdfast::detail::core {
namespace {

nvtxDomainHandle_t domain() {
  static auto* const handle = nvtxDomainCreateA("Holdfast");
  return handle;
}

}  // namespace

TraceRange::TraceRange(const char* name) noexcept {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(domain(), &attributes);
}

TraceRange::~TraceRange() { nvtxDomainRangePop(domain()); }

}  // namespace holdfast::detail::core
#else
// Some packagings of the Toolkit leave NVTX out.
holdfast::detail::core::TraceRange::TraceRange(const char*) noexcept {}
holdfast::detail::core::TraceRange::~TraceRange() = default;
#endif
