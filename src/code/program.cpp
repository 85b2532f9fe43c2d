#include "code/program.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <gsl/util>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "code/bytes.hpp"
#include "code/elf.hpp"
#include "code/fatbin.hpp"

namespace holdfast::detail::code {
namespace {

/// What nvcc hands to the runtime for each file. The linker puts these among the writable data.
struct Wrapper {
  static constexpr std::uint32_t magic = 0x466243B1, of_linked_files = 2;
  std::uint32_t start, version;
  std::uintptr_t fatbin;
  std::uintptr_t parts;  // a list that ends in null
};

/// From `address` to the end of its segment.
std::string_view bytes_at(const LoadedObject& object, std::uintptr_t address) {
  for (const LoadedObject::Segment& segment : object.segments) {
    const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(segment.bytes.data());
    if (offset < segment.bytes.size()) return segment.bytes.substr(offset);
  }
  return {};
}

// AddressSanitizer takes a look between two variables for a mistake.
__attribute__((no_sanitize("address", "thread"))) std::vector<Wrapper> wrappers_in(
    std::string_view bytes) {
  std::vector<Wrapper> found;
  const std::size_t skipped =
      (0 - reinterpret_cast<std::uintptr_t>(bytes.data())) % alignof(Wrapper);
  for (std::size_t at = skipped; at + sizeof(Wrapper) <= bytes.size(); at += alignof(Wrapper)) {
    const auto* const word = reinterpret_cast<const volatile Wrapper*>(bytes.data() + at);
    if (word->start == Wrapper::magic)
      found.push_back({Wrapper::magic, word->version, word->fatbin, word->parts});
  }
  return found;
}

/// This waits for another thread that is still loading it. Null if it has gone meanwhile.
Owner share_of(const LoadedObject& object) {
  void* const handle =
      dlopen(object.path.empty() ? nullptr : object.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  const Owner owner(handle, &dlclose);
  link_map* loaded = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  return loaded->l_addr == object.base ? owner : nullptr;
}

}  // namespace

bool LoadedObject::has(const void* address) const {
  return !bytes_at(*this, reinterpret_cast<std::uintptr_t>(address)).empty();
}

std::vector<CompiledIn> LoadedObject::fatbins() const {
  std::vector<CompiledIn> found;
  for (const auto& [bytes, may_have_wrappers] : segments) {
    for (const Wrapper& wrapper : wrappers_in(may_have_wrappers ? bytes : "")) {
      CompiledIn one{fatbin_at(bytes_at(*this, wrapper.fatbin))};
      const std::string_view list =
          wrapper.version == Wrapper::of_linked_files ? bytes_at(*this, wrapper.parts) : "";
      for (std::size_t at = 0; field_at<std::uintptr_t>(list, at) != 0; at += sizeof(void*))
        one.parts.push_back(fatbin_at(bytes_at(*this, field_at<std::uintptr_t>(list, at))));
      if (!one.fatbin.empty()) found.push_back(std::move(one));
    }
  }
  // Each part has a wrapper too, but is not what runs.
  std::set<const char*> parts;
  for (const CompiledIn& one : found) {
    for (const std::string_view part : one.parts) parts.insert(part.data());
  }
  std::erase_if(found, [&](const CompiledIn& one) { return parts.contains(one.fatbin.data()); });
  return found;
}

LoadedObjects loaded_objects() {
  LoadedObjects objects;
  const auto add = [](dl_phdr_info* info, std::size_t, void* out) {
    auto& [all, unloaded] = *static_cast<LoadedObjects*>(out);
    unloaded = info->dlpi_subs;
    LoadedObject& object = all.emplace_back(LoadedObject{info->dlpi_name, {}, info->dlpi_addr});
    for (const auto& header : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      if (header.p_type != PT_LOAD || (header.p_flags & PF_R) == 0) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives numbers
      const auto* const start = reinterpret_cast<const char*>(info->dlpi_addr + header.p_vaddr);
      object.segments.push_back({{start, header.p_filesz}, (header.p_flags & PF_W) != 0});
      if (header.p_memsz > header.p_filesz)
        object.segments.push_back(
            {{start + header.p_filesz, header.p_memsz - header.p_filesz}, false});
    }
    return 0;
  };
  dl_iterate_phdr(add, &objects);
  for (LoadedObject& object : objects.all) object.owner = share_of(object);
  std::erase_if(objects.all, [](const LoadedObject& object) { return !object.owner; });
  return objects;
}

std::string symbol_at(const void* address) {
  Dl_info info{};
  link_map* object = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return {};
  if (info.dli_saddr == address) return info.dli_sname;
  const int file =
      open(*object->l_name != '\0' ? object->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
  void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes == MAP_FAILED) return {};
  const auto unmap = gsl::finally([&] { munmap(bytes, size); });
  const Elf program = read_elf({static_cast<const char*>(bytes), size}).value_or(Elf{});
  for (const Elf::Symbol& symbol : program.symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        object->l_addr + symbol.st_value == reinterpret_cast<std::uintptr_t>(address))
      return std::string(symbol.name);
  }
  return {};
}

}  // namespace holdfast::detail::code
