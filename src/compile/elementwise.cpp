#include "compile/elementwise.hpp"

#include <algorithm>
#include <set>

#include "compile/code.hpp"
#include "compile/toolchain/carried.hpp"
#include "core/immortal.hpp"

namespace holdfast::detail::compile {
namespace {

using core::cat;

constexpr const char* kernel_name = "holdfast_transform";
constexpr std::size_t most_remembered = 1024;

/// Spares graphs that repeat a statement a trip to the disk for each.
struct Remembered {
  std::mutex mutex;
  std::map<std::string, Examined> examined;
  std::map<std::string, std::weak_ptr<const code::Kernel>> compiled;
};

std::string device_name(const Type& type) {
  const auto name = core::fundamental_name(type);
  return name ? std::string(*name) : core::spell(type);
}

std::string preamble(const Elementwise& program) {
  std::set<std::string> records;
  const auto note = [&](const Type* type) {
    if (!core::fundamental_name(*type)) {
      records.insert(cat("static_assert(sizeof(", device_name(*type), ") == ", type->size, ");\n"));
    }
  };
  for (const auto& array : program.arrays) note(array.element);
  for (const Type* scalar : program.scalars) note(scalar);

  // These headers take far longer to compile than a kernel, so include only what is mentioned.
  std::string mentioned = core::join(records, "");
  for (const auto& statement : program.statements) mentioned += statement.lambda;
  const auto include = [&](std::string_view header, std::string_view word) {
    return mentioned.find(word) == std::string::npos ? "" : cat("#include <", header, ">\n");
  };
  return cat("#include <holdfast_elementwise.cuh>\n#include <algorithm>\n#include <cmath>\n",
             "#include <cstddef>\n", include("cstdint", "int8_t"), include("cstdint", "int16_t"),
             include("cstdint", "int32_t"), include("cstdint", "int64_t"),
             include("climits", "INT_M"), include("limits", "numeric_limits"),
             include("cuda_fp16.h", "half"), include("cuda_bf16.h", "bfloat16"),
             include("cuda_fp8.h", "fp8"), core::join(records, ""));
}

std::string parameters(const Elementwise& program) {
  std::string text =
      "size_t count, bool plain, unsigned long long mask0, unsigned long long mask1, unsigned zero";
  for (std::size_t i = 0; i < program.arrays.size(); ++i) {
    const auto& array = program.arrays[i];
    if (array.is_in_memory()) text += cat(", ", device_name(*array.element), "* p", i);
  }
  for (std::size_t i = 0; i < program.scalars.size(); ++i) {
    text += cat(", ", device_name(*program.scalars[i]), " s", i);
  }
  return text;
}

std::string loads(const Elementwise& program) {
  std::string text;
  for (std::size_t i = 0; i < program.arrays.size(); ++i) {
    const auto& array = program.arrays[i];
    if (array.broadcast) {
      text += cat("    const auto a", i, " = *p", i, ";\n");
      continue;
    }
    text += cat("    holdfast::Lanes<", device_name(*array.element), ", N> a", i, "{};\n");
    // What a disabled statement would have written must be stored back unchanged.
    if (array.is_in_memory()) {
      text += cat(array.loaded ? "    a" : "    if (masked) a", i, " = holdfast::lanes<N>(p", i,
                  ", i);\n");
    }
  }
  return text;
}

/// Defines a variable for each input, with the code of its parameter's type. Braces fit no `auto`
/// parameter, so the lambda's body is never tried with a stand-in.
std::string questions_about_parameters(const Elementwise& program) {
  const Elementwise::Statement& statement = program.statements.at(0);
  std::vector<std::string> arguments;
  std::string declared;
  for (const auto& [from, index] : statement.inputs) {
    using From = Elementwise::Input::From;
    arguments.push_back(cat('a', arguments.size()));
    declared += cat(", const ",
                    from == From::index
                        ? "size_t"
                        : device_name(from == From::scalar ? *program.scalars[index]
                                                           : *program.arrays[index].element),
                    "& ", arguments.back());
  }
  std::string text = cat("#include <holdfast_taken.cuh>\nauto holdfast_lambda() { return (\n",
                         "#line 1 \"lambda\"\n", statement.lambda, "\n); }\n");
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto takes = [&](std::string argument) {
      std::vector<std::string> all = arguments;
      all[i] = std::move(argument);
      return cat("requires(F f", declared, ") { f(", core::join(all, ", "), "); }");
    };
    text += cat("template <class F> constexpr unsigned holdfast_code_", i, "() { if constexpr (",
                takes("{}"), ") return 32");
    for (const int bit : {1, 2, 4, 8, 16})
      text += cat(" + ", bit, " * ", takes(cat("holdfast::Taken<", bit, ">()")));
    text += cat("; return 32; }\n__device__ unsigned holdfast_taken_", i, " = holdfast_code_", i,
                "<decltype(holdfast_lambda())>();\n");
  }
  return text;
}

const Type* type_with_code(std::uint64_t code) {
  const auto small = [&](const char* name) {
    return core::make_type(name, Kind::record, 2, 2, {},
                           std::array{static_cast<holdfast_field>(code)});
  };
  constexpr std::array<const Type*, 11> numbers{nullptr,
                                                type_of<std::int8_t>,
                                                type_of<short>,
                                                type_of<int>,
                                                type_of<std::int64_t>,
                                                type_of<std::uint8_t>,
                                                type_of<std::uint16_t>,
                                                type_of<unsigned>,
                                                type_of<std::uint64_t>,
                                                type_of<float>,
                                                type_of<double>};
  return code < numbers.size()       ? numbers.at(code)
         : code == holdfast_half     ? small("__half")
         : code == holdfast_bfloat16 ? small("__nv_bfloat16")
         : code == 30                ? type_of<bool>
                                     : nullptr;
}

std::vector<const Type*> types_taken(const ptx::Module& module, std::size_t count) {
  std::map<std::string_view, std::uint64_t> codes;
  for (const ptx::Item& item : module.items) {
    const auto* declaration = std::get_if<ptx::Declaration>(&item);
    if (declaration != nullptr && declaration->variables[0].initialiser)
      codes[declaration->variables[0].name] =
          ptx::integer_in(declaration->variables[0].initialiser->source).value_or(0) % 32;
  }
  std::vector<const Type*> types(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (const auto code = codes.find(cat("holdfast_taken_", i)); code != codes.end())
      types[i] = type_with_code(code->second);
  }
  return types;
}

Source source_for(const std::string& text, Where where) {
  // Whether a product is contracted with a sum may depend on the statements around it.
  Source source = source_from_text(
      text, {.name = "transform", .flags = {"--fmad=false", "-default-device"}}, where);
  source.from_file = true;  // its lines are in no caller's file
  return source;
}

}  // namespace

std::string elementwise_source(const Elementwise& program) {
  const auto input = [&](const Elementwise::Input& in) {
    if (in.from == Elementwise::Input::From::index) return cat("size_t(i + lane)");
    if (in.from == Elementwise::Input::From::scalar) return cat('s', in.index);
    return cat('a', in.index, program.arrays[in.index].broadcast ? "" : ".at[lane]");
  };
  std::map<std::string_view, std::size_t> lambdas;
  std::string functions;
  std::string statements;
  for (std::size_t i = 0; i < program.statements.size(); ++i) {
    const auto& statement = program.statements[i];
    std::string value = core::join(statement.inputs, ", ", input);
    if (!statement.lambda.empty()) {
      const auto [lambda, fresh] = lambdas.try_emplace(statement.lambda, lambdas.size());
      if (fresh) {
        functions += cat("template <class... A> auto holdfast_f", lambda->second,
                         "(const A&... arguments) { return (\n#line 1 \"lambda\"\n",
                         statement.lambda, "\n)(arguments...); }\n");
      }
      value = cat("holdfast_f", lambda->second, '(', value, ')');
    }
    const std::string out = input({.index = statement.out});
    statements += cat("      if (!masked || mask", i / 64, " >> ", i % 64,
                      " & 1) holdfast::settle(", out, " = ", value, ", zero);\n");
  }
  std::string stores;
  for (std::size_t i = 0; i < program.arrays.size(); ++i) {
    if (program.arrays[i].stored)
      stores += cat("    holdfast::lanes<N>(p", i, ", i) = a", i, ";\n");
  }
  return cat(preamble(program), functions, "#line 1 \"generated kernel\"\n",
             "extern \"C\" __global__ void ", kernel_name, '(', parameters(program), ") {\n",
             "  holdfast::for_my_elements<", program.lanes,
             ">(count, plain, [&](auto path, size_t i) {\n",
             "    constexpr int N = decltype(path)::lanes;\n",
             "    constexpr bool masked = decltype(path)::masked;\n", loads(program),
             "#pragma unroll\n    for (int lane = 0; lane < N; ++lane) {\n", statements, "    }\n",
             stores, "  });\n}\n");
}

Examined examine_elementwise(Elementwise program, Architecture gpu, Where where) {
  program.lanes = 1;
  const std::string text = elementwise_source(program), key = Carried::tag() + text;
  auto& remembered = core::immortal<Remembered>();
  std::unique_lock lock(remembered.mutex);
  if (const auto known = remembered.examined.find(key); known != remembered.examined.end())
    return known->second;
  lock.unlock();
  const Source source = source_for(text + questions_about_parameters(program), where);
  Output output = run_compiler(source, {Target{target_for(gpu).number, "", true}.name()});
  if (!output.succeeded) {
    // What follows the first error is about the generated code around the lambda.
    output.log.resize(
        std::min({output.log.size(), output.log.find("detected during"), output.log.find("\n\n")}));
    if (output.log.starts_with("generated kernel"))
      output.log = "the lambda must return a value for an element of the output\n" + output.log;
    fail_with_log(source, output, where);
  }
  const ptx::Module module = ptx::read(output.ptx);
  const analysis::KernelSummary kernel = analysis::summarise(module).kernels[kernel_name];
  lock.lock();
  if (remembered.examined.size() >= most_remembered) remembered.examined.clear();
  return remembered.examined[key] = {{kernel.instructions, kernel.may_run_long},
                                     types_taken(module, program.statements[0].inputs.size())};
}

code::KernelPointer compile_elementwise(const Elementwise& program, Architecture gpu, Where where) {
  const std::string text = elementwise_source(program), key = Carried::tag() + text;
  auto& remembered = core::immortal<Remembered>();
  std::unique_lock lock(remembered.mutex);
  if (const auto known = remembered.compiled.find(key); known != remembered.compiled.end()) {
    if (code::KernelPointer kernel = known->second.lock()) return kernel;
  }
  lock.unlock();
  code::KernelPointer kernel = code::own_kernel(
      compile_code(std::make_shared<Source>(source_for(text, where)), target_for(gpu), {}, where)
          .code,
      kernel_name);
  lock.lock();
  if (remembered.compiled.size() >= most_remembered) remembered.compiled.clear();
  remembered.compiled[key] = kernel;
  return kernel;
}

}  // namespace holdfast::detail::compile
