#include "compile/unit.hpp"

#include <algorithm>
#include <ranges>

#include "compile/names.hpp"
#include "compile/probe.hpp"
#include "compile/signature.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/type.hpp"
#include "kernel/toolkit_names.hpp"

namespace holdfast::detail::compile {
namespace {

using code::Code;
using code::Kernel;
using CodePointer = std::shared_ptr<const Code>;

std::string list_of(const auto& symbols) {
  constexpr std::size_t most = 40;
  std::vector<std::string> names;
  for (const std::string& symbol : symbols) names.push_back(core::printable(source_name(symbol)));
  std::ranges::sort(names);
  const std::span shown(names.data(), std::min(names.size(), most));
  return names.empty() ? "none" : core::join(shown, ", ") + (names.size() > most ? ", ..." : "");
}

/// Whether a library or the compiler made it. Many such names cannot be written in source.
bool is_not_users(std::string_view name) {
  return name.find_first_of("{(") != std::string_view::npos ||
         kernel::is_compilers_constant(name) ||
         std::ranges::any_of(std::array{"cub::", "thrust::", "cuda::", "std::", "holdfast_"},
                             [&](const char* start) { return name.starts_with(start); });
}

Answers::Questions questions_about(const std::string& pointer) {
  return {parameters_probe(pointer), spellings_probe(pointer)};
}

class Finder {
 public:
  Finder(const Source& source, CodePointer code, std::shared_ptr<Answers> answers,
         Instantiate instantiate)
      : name_(source.name),
        where_(source.where),
        notes_(source.notes),
        code_(std::move(code)),
        answers_(std::move(answers)),
        instantiate_(std::move(instantiate)) {
    for (const auto& [symbol, kernel] : code_->summary().kernels) {
      symbols_.emplace(normal_name(source_name(symbol)), symbol);
      uses_function_pointers_ = uses_function_pointers_ || kernel.uses_function_pointers;
    }
  }

  std::vector<Kernel> kernels(const std::string& name, Where where) {
    std::vector<Kernel> found;
    for (auto [one, end] = symbols_.equal_range(normal_name(name)); one != end; ++one) {
      // With a compiler at hand, only it says whether `k<4>` is `k<4u>`.
      if (!instantiate_ || core::squeezed(source_name(one->second)) == core::squeezed(name))
        found.push_back(describe(name, code_, one->second));
    }
    if (found.empty() && code_->summary().kernels.contains(name))
      found.push_back(describe(source_name(name), code_, name));
    if (found.empty()) {
      if (auto kernel = ask_for(name, where)) found.push_back(std::move(*kernel));
    }
    const auto has_reference = [](const Kernel& kernel) {
      return std::ranges::any_of(kernel.spellings,
                                 [](const std::string& type) { return type.ends_with('&'); });
    };
    if (std::erase_if(found, has_reference) > 0 && found.empty()) {
      core::fail<CompileError>(where, "kernel ", name,
                               " has a reference parameter, which would refer to host memory; take "
                               "a pointer or a value");
    }
    return found;
  }

  std::optional<code::Variable> variable(const std::string& name, Where where) {
    const Output type = answers_->to({variable_probe(name)});
    const auto probed = probed_variable(type.succeeded ? type.lowered_names[0] : "");
    const auto& variables = code_->summary().variables;
    auto found = std::ranges::find_if(
        variables, [&](const auto& one) { return source_name(one.first) == name; });
    if (found == variables.end() && probed) {
      const Output address = answers_->to({core::cat('&', name)});
      if (!address.succeeded) return std::nullopt;
      found = variables.find(address.lowered_names[0]);
      if (found == variables.end())
        core::fail<CompileError>(where, "the compiler has folded ", core::in_quotes(name),
                                 " away; declare it extern, or not const");
    }
    if (found == variables.end() || code_->summary().undefined.contains(found->first))
      return std::nullopt;
    const auto& [symbol, summary] = *found;
    const ProbedVariable known = probed.value_or(ProbedVariable{{}, false, summary.bytes});
    if (summary.holds_functions) {
      const std::lock_guard lock(mutex_);
      if (!copy_with_pointers_.empty()) refuse_function_pointers(copy_with_pointers_, where);
      uses_function_pointers_ = true;
    }
    if (!known.constant) {
      const std::lock_guard lock(mutex_);
      if (const auto copy = copied_.find(symbol); copy != copied_.end())
        refuse_copy(copy->second, {symbol}, where);
      given_out_.insert(symbol);
    }
    return code::Variable{name,           code_,       symbol, known.element,
                          known.constant, known.bytes, where_, code_->number_of(symbol)};
  }

  [[nodiscard]] std::string absence(const std::string& name) const {
    const std::string text =
        core::cat(name_, " has no kernel ", core::in_quotes(name),
                  "; its kernels are: ", list_of(symbols_ | std::views::values));
    if (name.find('<') == std::string::npos)
      return text + " (name a template with its arguments: \"scale<float>\")";
    return instantiate_
               ? core::cat(text, '\n', answers_->to(questions_for(name)).log)
               : text +
                     " (spell a template as listed; one that is not there was never instantiated)";
  }

 private:
  static Answers::Questions questions_for(const std::string& name) {
    Answers::Questions questions = questions_about(core::cat('&', name));
    questions.push_back(name);
    return questions;
  }

  Kernel describe(const std::string& name, const CodePointer& code, const std::string& symbol) {
    Kernel kernel{.name = name, .notes = notes_, .symbol = symbol};
    kernel.place_in(code);
    if (read_signature(kernel)) return kernel;
    if (code == code_) ask_about_kernels();
    // A name that is shared with another function cannot be asked about, but its types can.
    Output output = answers_->to(questions_about(core::cat('&', name)));
    if (!output.succeeded)
      output = answers_->to(questions_about(core::cat('&', source_name(symbol))));
    if (!output.succeeded && kernel.is_typed)
      output = answers_->to(
          questions_about(core::cat("(void (*)(", core::join(kernel.spellings, ", "), "))0")));
    if (!output.succeeded) return kernel;
    kernel.is_typed = true;
    if (auto parameters = probed_parameters(output.lowered_names[0]))
      kernel.parameters = std::move(*parameters);
    kernel.spellings = probed_spellings(output.lowered_names[1]);
    for (std::string& spelling : kernel.spellings) spelling = const_first(spelling);
    if (kernel.spellings.size() == kernel.parameters.size()) return kernel;
    kernel.spellings.clear();
    for (const Parameter& one : kernel.parameters)
      kernel.spellings.push_back(core::spell(one.type));
    return kernel;
  }

  /// All at once. If that fails, each is asked about when it is wanted.
  void ask_about_kernels() {
    const std::lock_guard lock(asking_);
    if (std::exchange(has_asked_, true)) return;
    Answers::Questions questions;
    for (const auto& [name, symbol] : symbols_) {
      Kernel kernel{.code = code_, .symbol = symbol};
      if (symbols_.count(name) > 1 || is_not_users(name) || read_signature(kernel)) continue;
      std::ranges::copy(questions_about(core::cat('&', source_name(symbol))),
                        std::back_inserter(questions));
    }
    answers_->to(questions);
  }

  /// A name that the code does not have as it is spelled: an alias, or a template.
  std::optional<Kernel> ask_for(const std::string& name, Where where) {
    Output output;
    CodePointer own;
    std::exception_ptr failure;
    const auto compile = [&] {
      try {
        own = instantiate_(name, where);
      } catch (const CompileError&) {
        failure = std::current_exception();
      }
    };
    const bool is_template = instantiate_ && name.ends_with('>');
    core::in_parallel(is_template ? 2 : 1, [&](std::size_t i) {
      i == 0 ? void(output = answers_->to(questions_for(name))) : compile();
    });
    if (!output.succeeded) return std::nullopt;
    const std::string& symbol = output.lowered_names.back();
    if (code_->summary().kernels.contains(symbol)) return describe(name, code_, symbol);
    if (instantiate_ && !is_template) compile();
    if (failure) std::rethrow_exception(failure);
    if (!own || !own->summary().kernels.contains(symbol)) return std::nullopt;
    Kernel kernel = describe(name, own, symbol);
    note_copy(kernel, where);
    return kernel;
  }

  [[noreturn]] static void refuse_copy(const std::string& kernel,
                                       const std::set<std::string>& variables, Where where) {
    core::fail<CompileError>(where, "kernel ", kernel,
                             " would get its own copy of the module's variables (",
                             list_of(variables), "); list it in the option .instantiate");
  }

  [[noreturn]] static void refuse_function_pointers(const std::string& kernel, Where where) {
    core::fail<CompileError>(
        where, "kernel ", kernel,
        " would get its own copy of the module's functions, so it could not share ",
        "function pointers or virtual objects with the rest; list it in the option .instantiate");
  }

  /// A template that is compiled late has copies of the variables that it uses. That is harmless
  /// only as long as nothing writes them.
  void note_copy(const Kernel& kernel, Where where) {
    const analysis::Summary& own = kernel.code->summary();
    const analysis::KernelSummary& summary = own.kernels.at(kernel.symbol);
    const std::lock_guard lock(mutex_);
    std::vector<std::string> used;
    std::set<std::string> changing;
    for (const std::string& symbol : own.used_variables) {
      if (!summary.sees_all_variables && !summary.variables.contains(symbol) &&
          !own.variables.at(symbol).may_escape)
        continue;
      if (kernel.code->writable_variables().contains(symbol) ||
          code_->writable_variables().contains(symbol) || given_out_.contains(symbol))
        changing.insert(symbol);
      used.push_back(symbol);
    }
    if (!changing.empty()) refuse_copy(kernel.name, changing, where);
    if (summary.uses_function_pointers) {
      if (uses_function_pointers_) refuse_function_pointers(kernel.name, where);
      uses_function_pointers_ = true;
      copy_with_pointers_ = kernel.name;
    }
    for (const std::string& symbol : used) copied_.emplace(symbol, kernel.name);
  }

  std::string name_;
  Where where_;
  std::vector<std::string> notes_;
  CodePointer code_;
  std::shared_ptr<Answers> answers_;
  Instantiate instantiate_;
  std::multimap<std::string, std::string> symbols_;  // of the kernels, by their normal names
  std::mutex asking_;
  bool has_asked_ = false;
  std::mutex mutex_;
  bool uses_function_pointers_ = false;        // any kernel so far, or the host
  std::string copy_with_pointers_;             // the template that does
  std::set<std::string> given_out_;            // variables that the host can write
  std::map<std::string, std::string> copied_;  // variables, and a template that has a copy
};

}  // namespace

code::Unit make_unit(const Source& source, Compiled compiled, std::shared_ptr<Answers> answers,
                     Instantiate instantiate) {
  const auto finder =
      std::make_shared<Finder>(source, compiled.code, std::move(answers), std::move(instantiate));
  return {source.name,
          std::move(compiled.log),
          std::move(compiled.code),
          std::bind_front(&Finder::kernels, finder),
          std::bind_front(&Finder::variable, finder),
          std::bind_front(&Finder::absence, finder)};
}

code::Unit compile_unit(Source source, std::vector<std::string> templates, Architecture fallback) {
  for (const std::string& name : templates) code::checked_name(name, source.where);
  const Target target = source.architecture.empty()
                            ? target_for(fallback)
                            : parse_target(source.architecture, source.where);
  const auto kept = std::make_shared<const Source>(std::move(source));
  const std::shared_ptr<Answers> answers = answers_about(kept, target);
  return make_unit(*kept, compile_code(kept, target, std::move(templates), kept->where, answers),
                   answers, [=](const std::string& name, Where where) {
                     return compile_code(kept, target, {name}, where, answers).code;
                   });
}

void ask_about_all(const code::Unit& unit, Answers& answers, Where where) {
  Answers::Questions variables;
  for (const auto& [symbol, variable] : unit.code->summary().variables) {
    if (const std::string name = source_name(symbol); !is_not_users(name))
      variables.push_back(variable_probe(name));
  }
  if (!answers.to(variables).succeeded)
    core::in_parallel(variables.size(), [&](std::size_t i) { answers.to({variables[i]}); });
  for (const auto& [symbol, kernel] : unit.code->summary().kernels) {
    try {
      if (const std::string name = source_name(symbol); !is_not_users(name))
        unit.kernels(name, where);
    } catch (const CompileError&) {
      continue;  // it is thrown again if the kernel is ever wanted
    }
  }
}

}  // namespace holdfast::detail::compile
