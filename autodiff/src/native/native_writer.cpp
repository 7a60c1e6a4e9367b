#include "native/native_writer.hpp"

#include "linalg/array/array_access.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

std::string nameOf(const Instruction& instruction) {
  if (instruction.node == nullptr) return "copy";
  constexpr std::size_t mostShown = 4;
  std::string name(instruction.fused.empty() ? instruction.node->op->opName() : "");
  for (std::size_t i = 0; i < std::min(mostShown, instruction.fused.size()); ++i)
    name.append(i == 0 ? "" : "+").append(instruction.fused[i]->op->opName());
  return name + (instruction.fused.size() > mostShown ? "+..." : "") +
         atLine(forwardNodeOf(*instruction.node).site.location);
}

std::size_t VectorLoops::laneBytes(const ElementCode& code) { return native_.recipes[code].laneBytes(); }

const void* VectorLoops::constantFor(const TileSpec::Term& term) const {
  const auto* read = std::get_if<TileSpec::Read>(&term.rule);
  const auto* epilogue = workOf<EpilogueStep>(instruction_.kernel);
  if (read == nullptr || !read->walk.staysPut() || (epilogue != nullptr && read->input == epilogue->input))
    return nullptr;
  const Value& value = program_.values[program_.rootOf(instruction_.inputs[read->input])];
  if (value.source != Value::Source::Constant || !value.array) return nullptr;
  return static_cast<const std::byte*>(rawData(*value.array)) + read->walk.offset * sizeOf(term.type);
}

LoopWriter::Loop VectorLoops::write(const TileSpec& spec, const Chain& chain) {
  ScalarBuilder builder;
  std::vector<ScalarId> values(spec.terms.size(), noScalar);
  const auto valueOf = [&](std::size_t index) {
    const TileSpec::Term& term = spec.terms[index];
    if (values[index] != noScalar) return values[index];
    if (const void* constant = constantFor(term)) return builder.constantAt(term.type, constant);
    const auto input = std::ranges::find(chain.inputs, index, &Chain::Input::term);
    const std::size_t place = input - chain.inputs.begin();
    return builder.load(term.type, {input->isRepeated ? Place::Base::Repeated : Place::Base::Input, place});
  };
  for (std::size_t index = chain.begin; index < chain.end; ++index) {
    const TileSpec::Term& term = spec.terms[index];
    std::array<ScalarId, maxElementInputs> arguments{};
    std::ranges::transform(term.operands, arguments.begin(), valueOf);
    values[index] = native_.recipes[std::get<TileSpec::Map>(term.rule).code].apply(
        builder, std::span(arguments).first(term.operands.size()));
  }
  for (std::size_t i = 0; i < chain.outputs.size(); ++i)
    builder.store(spec.terms[chain.outputs[i]].type, {Place::Base::Output, i}, values[chain.outputs[i]]);

  // Long loops differ only in what they leave over.
  constexpr std::int64_t longLoop = 128;
  NativeWriter::LoopKey key{builder.take(), chain.laneBytes, chain.counts};
  auto& [code, laneBytes, counts] = key;
  for (std::int64_t& count : counts) count = std::min(count, longLoop + count % longLoop);
  auto known = native_.loops.find(key);
  if (known == native_.loops.end()) {
    const NativeFunction loop = native_.assembler->vectorLoop(nameOf(instruction_), code, laneBytes, counts);
    known = native_.loops.emplace(std::move(key), loop).first;
  }
  return {known->second.entry, known->second.scratchBytes};
}

}  // namespace dodiff::detail
