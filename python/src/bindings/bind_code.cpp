// Compiling and loading device code.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include "bindings/bindings.hpp"
#include "code/kernel.hpp"
#include "code/module.hpp"
#include "dtypes.hpp"
#include "errors.hpp"
#include "triton.hpp"

namespace holdfast::detail::python {
namespace {

struct ModuleObject : Owning<Module> {
  using Owning::Owning;
};

using Path = std::filesystem::path;
using Strings = std::vector<std::string>;

template <class Source>
void def_compile(nb::module_& module, const char* name, const char* source_name,
                 Module (*compile)(const Source&, const CompileOptions&, Where), const char* doc) {
  const auto call = [compile](const Source& source, const std::string& title, const Strings& flags,
                              const std::vector<Path>& include_dirs,
                              const std::map<std::string, std::string>& headers,
                              const std::string& architecture, const Strings& instantiate,
                              const hint::Compiler& compiler) {
    const CompileOptions options{title,
                                 flags,
                                 {include_dirs.begin(), include_dirs.end()},
                                 headers,
                                 architecture,
                                 instantiate,
                                 choice_from<Compiler>(compiler)};
    const Where where = here();
    return ModuleObject(unlocked([&] { return compile(source, options, where); }));
  };
  module.def(name, call, nb::arg(source_name), nb::kw_only(), "name"_a = "",
             "flags"_a = nb::tuple(), "include_dirs"_a = nb::tuple(), "headers"_a = nb::dict(),
             "architecture"_a = "", "instantiate"_a = nb::tuple(), "compiler"_a = "nvrtc", doc);
}

template <class Make>
ModuleObject module_from(const Make& make) {
  const Where where = here();
  return ModuleObject(unlocked([&] { return make(where); }));
}

KernelObject kernel_named(const ModuleObject& self, const std::string& name,
                          const std::optional<std::vector<hint::Any>>& types) {
  const Where where = here();
  std::vector<Parameter> stated;
  for (const nb::handle type : types.value_or(std::vector<hint::Any>()))
    stated.push_back(parameter_from(type, where));
  return KernelObject(unlocked(self, [&](const Module& module) {
    return types ? (module.*Erased::kernel)(name, stated, where) : module.kernel(name, where);
  }));
}

BufferObject global_named(const ModuleObject& self, const std::string& name,
                          const hint::DType& dtype) {
  const Where where = here();
  const Type* element = type_from(dtype, where);
  return BufferObject(unlocked(
      self, [&](const Module& module) { return (module.*Erased::global)(name, element, where); }));
}

int max_blocks(const KernelObject& self, const hint::Dim& block, std::size_t shared_bytes) {
  Shares none;
  const Reader reader(none, here());
  const Dim threads = reader.dim(block);
  if (self.is_generic)
    core::fail(reader.where, "this kernel is compiled only once a node gives it arguments");
  return unlocked(self, [&](const Kernel& kernel) {
    return kernel.max_blocks(threads, shared_bytes, reader.where);
  });
}

KernelObject generic_kernel(const char* sort, nb::handle kernel) {
  nb::object generic =
      blaming(here(), [&] { return call_python(helper("_compiled", sort), kernel); });
  KernelObject made(Internals::make<Kernel>(
      std::make_shared<const code::Kernel>(code::Kernel{.name = text_of(generic.attr("name"))})));
  made.is_generic = true;
  made.companion = std::move(generic);
  return made;
}

}  // namespace

void bind_code(nb::module_& module) {
  nb::enum_<Compiler>(module, "Compiler", "What compiles a source.")
      .value("nvrtc", Compiler::nvrtc, "In this process, and quick. It takes device code only.")
      .value("nvcc", Compiler::nvcc, "Takes any CUDA file. Only the device code is used.");

  nb::class_<KernelObject>(module, "Kernel", "A `__global__` function, which keeps its code alive.")
      .def_prop_ro("name", [](const KernelObject& self) { return self->name(here()); })
      .def("max_blocks", &max_blocks, "block"_a, "shared_bytes"_a = 0,
           "How many such blocks the current GPU holds at once.")
      .def("__repr__", [](const KernelObject& self) {
        return core::cat("<holdfast.Kernel ", code::signature(*Internals::inside(*self)), '>');
      });

  nb::class_<ModuleObject>(module, "Module", "Compiled device code.")
      .def("kernel", &kernel_named, "name"_a, "types"_a = nb::none(),
           "The kernel called `name`, such as 'ns::scale<float>'. `types` has a dtype or a "
           "`Pointer` for\n"
           "each parameter; it is needed where loaded code has none, and picks one of several "
           "overloads.")
      .def("global_", &global_named, "name"_a, "dtype"_a,
           "The `__device__` or `__constant__` variable called `name`.")
      .def_prop_ro(
          "log", [](const ModuleObject& self) { return self->log(here()); },
          "The compiler's warnings.")
      .def("__repr__", [](const ModuleObject& self) {
        return core::cat("<holdfast.Module ",
                         core::join(Internals::inside(*self)->units(), " + ",
                                    [](const code::Unit& unit) { return unit.name; }),
                         '>');
      });

  def_compile<std::string>(
      module, "compile", "source",
      [](const std::string& source, const CompileOptions& options, Where where) {
        return holdfast::compile(source, options, where);
      },
      "Compiles CUDA C++, or takes the result from the disk cache. Needs no GPU.");
  def_compile<Path>(
      module, "compile_file", "path",
      [](const Path& path, const CompileOptions& options, Where where) {
        return compile_file(path, options, where);
      },
      "As `compile`, for a file, whose folder is searched for its headers.");
  module.def(
      "load",
      [](const nb::bytes& code) {
        const std::string_view bytes(code.c_str(), code.size());
        return module_from([&](Where where) { return load(bytes, where); });
      },
      "code"_a, "Copies PTX, a cubin or a fatbin. Needs no GPU.");
  module.def(
      "load",
      [](const std::string& code) {
        return module_from([&](Where where) { return load(code, where); });
      },
      "code"_a);
  module.def(
      "load_file",
      [](const Path& path) {
        return module_from([&](Where where) { return load_file(path, where); });
      },
      "path"_a, "As `load`, for a file.");
  module.def(
      "link",
      [](const std::vector<nb::handle_t<ModuleObject>>& modules) {
        std::vector<Module> parts;
        for (const nb::handle part : modules) parts.push_back(*nb::cast<const ModuleObject&>(part));
        return module_from([&](Where where) { return link(parts, where); });
      },
      "modules"_a, "One module from several that were compiled with '-rdc=true', or loaded.");
  module.def(
      "from_triton", [](const hint::Any& compiled) { return from_triton(compiled, here()); },
      "compiled"_a,
      "A compiled Triton kernel, as `kernel.warmup(...)` and `kernel[grid](...)` return. A node "
      "gives\n"
      "it a grid, and every argument that is not a `tl.constexpr`.");
  module.def(
      "from_numba", [](const hint::Any& kernel) { return generic_kernel("NumbaKernel", kernel); },
      "kernel"_a,
      "A function under `numba.cuda.jit`. A node gives it arrays and numbers, as Numba would.");
  module.def(
      "from_cupy", [](const hint::Any& kernel) { return generic_kernel("CupyKernel", kernel); },
      "raw_kernel"_a, "A `cupy.RawKernel`. A node gives it arrays and numbers, as CuPy would.");
}

}  // namespace holdfast::detail::python
