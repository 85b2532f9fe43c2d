#include "compile/module.hpp"

#include <holdfast/module.hpp>

#include "compile/module.hpp"
#include "compile/target.hpp"
#include "core/fields.hpp"
#include "core/warning.hpp"
#include "cuda/driver.hpp"
#include "ir/recording.hpp"

namespace holdfast {

using namespace detail;

namespace {

Module make_module(compile::Source source, const CompileOptions& options) {
  const code::Architecture gpu = options.architecture.empty() ? cuda::current_architecture() : 0;
  if (options.architecture.empty() && !source.architecture.empty() &&
      compile::parse_target(source.architecture, source.where).number != gpu) {
    source.warnings.push_back(core::warn(
        source.where,
        core::cat("the flag -arch=", core::printable(source.architecture),
                  " does not choose the code that runs: kernels are compiled for the GPU that they "
                  "run on, ",
                  "here sm_", gpu, "; to check them for another, use the option .architecture")));
  }
  return detail::Access::make<Module>(
      compile::compile_module(std::move(source), options.instantiate, gpu));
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

Kernel Module::kernel(std::string_view name, Where where) const {
  return detail::Access::make<Kernel>(checked(inside_, where).kernel(name, where));
}

detail::Region Module::find_global(std::string_view name, const Type* element, Where where) const {
  ir::Global variable = checked(inside_, where).variable(name, where);
  if (!core::same_layout(variable->element, *element)) {
    core::fail(where, "the variable ", core::in_quotes(name), " is made of ",
               core::spell(variable->element), ", not of ", core::spell(*element));
  }
  if (core::is_misread(*element, variable->element)) {
    const auto doubted = std::make_shared<code::Variable>(*variable);
    doubted->warnings.push_back(
        core::warn(where, core::cat("the variable ", core::in_quotes(name), " is made of ",
                                    core::with_fields("a class", variable->element), ", not of ",
                                    core::with_fields(core::spell(*element), *element))));
    variable = doubted;
  }
  return {{std::make_shared<detail::Origin>(detail::Origin{variable})},
          0,
          variable->bytes / element->size,
          element,
          Space::device,
          variable->constant};
}

}  // namespace holdfast
