
#include <holdfast/module.hpp>

#include "compile/bundle.hpp"
#include "compile/link.hpp"
#include "compile/load.hpp"
#include "compile/toolchain/target.hpp"
#include "compile/unit.hpp"
#include "core/fields.hpp"
#include "cuda/driver.hpp"
#include "ir/recording.hpp"

namespace holdfast {

using namespace detail;

namespace {

Module module_of(std::vector<code::Unit> units) {
  return Internals::make<Module>(std::make_shared<code::Module>(std::move(units)));
}

Module make_module(compile::Source source, const CompileOptions& options) {
  const code::Architecture gpu = options.architecture.empty() ? cuda::current_architecture() : 0;
  if (options.architecture.empty() && !source.architecture.empty() &&
      compile::parse_target(source.architecture, source.where).number != gpu) {
    source.notes.push_back(core::cat(
        core::place(source.where), ": the flag -arch=", core::printable(source.architecture),
        " does not choose the code that runs: kernels are compiled for the GPU that they run on, "
        "here sm_",
        gpu, "; to check them for another, use the option .architecture"));
  }
  return module_of({compile::compile_unit(std::move(source), options.instantiate, gpu)});
}

code::Module& checked(const std::shared_ptr<code::Module>& module, Where where) {
  if (!module) core::fail(where, "this module is empty: compile did not make it");
  return *module;
}

}  // namespace

Module compile(std::string_view source, const CompileOptions& options, Where where) {
  return make_module(compile::source_from_text(source, options, where), options);
}

Module compile_file(const std::string& path, const CompileOptions& options, Where where) {
  return make_module(compile::source_from_file(path, options, where), options);
}

Module load(std::string_view bytes, Where where) {
  return module_of(
      {compile::load_unit(bytes, "the loaded code", cuda::current_architecture(), where)});
}

Module load(std::span<const std::byte> bytes, Where where) {
  return load(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()), where);
}

Module load_file(const std::string& path, Where where) {
  const compile::FileContents file = compile::read_file(path);
  if (!file.problem.empty())
    core::fail<CompileError>(where, "cannot load ", core::in_quotes(path), ": ", file.problem);
  return module_of(
      {compile::load_unit(file.bytes, core::printable(path), cuda::current_architecture(), where)});
}

Module link(const std::vector<Module>& modules, Where where) {
  std::vector<code::Unit> units;
  for (const Module& module : modules)
    std::ranges::copy(checked(Internals::inside(module), where).units(), std::back_inserter(units));
  return module_of(compile::link_units(std::move(units), cuda::current_architecture(), where));
}

Module detail::load_bundle(std::string_view bytes, Where where) {
  return module_of(compile::read_bundle(bytes, cuda::current_architecture(), where));
}

Kernel Module::kernel(std::string_view name, Where where) const {
  return Internals::make<Kernel>(checked(inside_, where).kernel(name, std::nullopt, where));
}

Kernel Module::find_kernel(std::string_view name, std::span<const Parameter> stated,
                           Where where) const {
  return Internals::make<Kernel>(checked(inside_, where).kernel(name, stated, where));
}

std::string Module::log(Where where) const {
  return core::join(checked(inside_, where).units(), "",
                    [](const code::Unit& unit) { return unit.log; });
}

detail::Region Module::find_global(std::string_view name, const Type* element, Where where) const {
  const ir::Global variable = checked(inside_, where).variable(name, where);
  if (variable->element.size == 0 && variable->bytes % element->size != 0) {
    core::fail(where, "the variable ", core::in_quotes(name), " has ",
               core::counted(variable->bytes, "byte"), ", so it is not made of ",
               core::spell(*element));
  }
  if (variable->element.size != 0 && !core::same_layout(variable->element, *element)) {
    core::fail(where, "the variable ", core::in_quotes(name), " is made of ",
               core::spell(variable->element), ", not of ", core::spell(*element));
  }
  if (core::is_misread(*element, variable->element)) {
    core::fail(where, "the variable ", core::in_quotes(name), " is made of ",
               core::with_fields("a class", variable->element), ", not of ",
               core::with_fields(core::spell(*element), *element),
               "; take it with its own type and, if the bits are meant, add .as<",
               core::spell(*element), ">()");
  }
  return {{std::make_shared<detail::Origin>(detail::Origin{variable})},
          0,
          variable->bytes / element->size,
          element,
          Space::device,
          variable->constant};
}

}  // namespace holdfast
