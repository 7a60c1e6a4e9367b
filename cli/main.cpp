// The command line of the dodiff program.
#include <iostream>

#include <CLI/CLI.hpp>

#include "advice.hpp"
#include "commands.hpp"
#include "train/meetings.hpp"

#ifdef DODIFF_HAS_MPI
#include "dodiff/mpi.hpp"
#endif

namespace dodiff::cli {
namespace {

constexpr int failed = 1;
constexpr int misused = 2;

Cluster world() {
#ifdef DODIFF_HAS_MPI
  return mpi::world();
#else
  fail("--mpi: this program was built without MPI; install it, and build the program again");
#endif
}

/// From such as "x=1,3,-1".
std::pair<std::string, Shape> shapeIn(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  bool isWellFormed = equals != std::string::npos;
  std::vector<std::int64_t> sizes;
  if (isWellFormed && equals + 1 < text.size()) {
    for (const std::string& size : CLI::detail::split(text.substr(equals + 1), ','))
      isWellFormed =
          CLI::detail::lexical_cast(size, sizes.emplace_back()) && sizes.back() >= -1 && isWellFormed;
  }
  if (!isWellFormed) throw CLI::ValidationError("--shape", "it takes such as x=1,3,-1, not " + text);
  return {text.substr(0, equals), Shape(sizes, {})};
}

/// Unlike CLI11's own ranges, it leaves out its end, and NaN.
CLI::Validator below(double end) {
  const auto check = [end](const std::string& text) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(text, value) && value >= 0 && value < end;
    return fits ? "" : fmt::format("it must be at least 0 and less than {}, not {}", end, text);
  };
  return {check, ""};
}

void addTableOptions(CLI::App& command, TableOptions& table) {
  const auto addCharacter = [&](const std::string& flag, std::optional<char>& value,
                                const std::string& help) {
    const auto set = [&value, flag](const std::string& text) {
      if (text.size() != 1 && text != "tab")
        throw CLI::ValidationError(flag, "it takes one character, not " + text);
      value = text == "tab" ? '\t' : text[0];
    };
    command.add_option_function<std::string>(flag, set, help)->type_name("CHAR");
  };
  const auto addList = [&](const std::string& flag, auto& list, const std::string& help) {
    command.add_option(flag, list, help)->delimiter(',')->allow_extra_args(false);
  };
  addCharacter("--delimiter", table.csv.delimiter, "What separates the cells, such as ';' or tab");
  addCharacter("--decimal-mark", table.csv.decimalMark, "A point or a comma");
  command.add_option("--header-row", table.csv.headerRow, "The row of the names, counted from 1");
  addList("--column-names", table.csv.columnNames, "For a table with no header, with commas between");
  addList("--skip-rows", table.csv.skipRows, "Rows to leave out; -1 is the last");
  command.add_option("--encoding", table.csv.encoding, "Such as UTF-16 or WINDOWS-1252")
      ->capture_default_str();
  command.add_option("--quoted", table.csv.quoted, "Whether quotation marks enclose cells: true or false");
  command.add_option("--missing", table.missing, "The number for an input's cells that are empty or NA");
  addList("--classes", table.classes, "The names of the classes, in the model's order");
}

void printSummary(const SameDiff& model) {
  const auto list = [](std::string_view role, const SDVariables& variables) {
    for (const SDVariable& each : variables)
      std::cout << fmt::format("{} {:?}: {} {}\n", role, each.name(), each.dataType(), each.shape());
  };
  list("input", inputsOf(model));
  list("output", model.getOutputVariables());
  std::cout << '\n' << model.summary();
}

class Program {
 public:
  Program() {
    app_.set_version_flag("--version", "dodiff " DODIFF_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "A model is ONNX (.onnx), a frozen TensorFlow graph (.pb, .pbtxt) or dodiff's own (.safetensors).\n"
        "Exit status: 0 on success, 1 if something is refused or fails, 2 on a mistake in the command line.");
    addSummary();
    addRun();
    addCheck();
    addTrain();
    addConvert();
  }

  int main(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : misused;
    }
    if (!std::cout.flush()) fail("the standard output cannot be written");
    return status_;
  }

 private:
  CLI::App& addCommand(const std::string& name, const std::string& description) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.add_option("MODEL", source_.path, "The model")->required();
    command
        .add_option("--select", source_.outputs,
                    "A value to take as an output, in place of the model's own; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    const auto addShapes = [this](const Names& texts) {
      for (const std::string& text : texts) {
        if (!source_.shapes.insert(shapeIn(text)).second)
          throw CLI::ValidationError("--shape", "it is given twice for " + text.substr(0, text.rfind('=')));
      }
    };
    command
        .add_option_function<Names>("--shape", addShapes,
                                    "The shape of an input, with -1 for an open size; may be repeated")
        ->type_name("NAME=SIZES")
        ->allow_extra_args(false);
    command
        .add_option_function<std::string>(
            "--equal-weights",
            [this](const std::string& choice) { source_.tieEqualWeights = choice == "tied"; },
            "What equal weights were, where an ONNX file does not tell")
        ->check(CLI::IsMember({"tied", "separate"}));
    command.add_option("--max-bytes", source_.arrays.maxBytes, "Of memory for the arrays of any one file")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    command
        .add_option("--arrays", source_.arrays.names, "Read only these of --inputs, or in training of --data")
        ->type_name("NAME")
        ->delimiter(',')
        ->allow_extra_args(false);
    return command;
  }

  static void addInputs(CLI::App& command, std::filesystem::path& path, const std::string& purpose) {
    command.add_option("--inputs", path, "Arrays by the names of the model's inputs" + purpose)
        ->type_name("FILE");
  }

  void addSummary() {
    CLI::App& command = addCommand("summary", "List a model's inputs, outputs and variables");
    command.add_flag("--dot", dot_, "Print the graph in Graphviz's language instead");
    addInputs(command, inputs_, ", for those that decide a shape");
    command.callback([this] {
      const SameDiff model = openModel(source_, arraysIn(inputs_, source_));
      if (dot_) {
        std::cout << toDot(model.getOutputVariables());
      } else {
        printSummary(model);
      }
    });
  }

  void addRun() {
    CLI::App& command = addCommand("run", "Compute a model's outputs");
    addInputs(command, run_.inputs, ", in .npz or .safetensors");
    command.add_option("--outputs", run_.outputs, "Where to write the results, as .npz or .safetensors")
        ->type_name("FILE")
        ->required();
    command.add_flag("--grad", run_.gradients,
                     "Add grad/NAME, the gradient of the sum of the floating outputs, for each floating "
                     "input and trained variable");
    command.callback([this] { run(source_, run_); });
  }

  void addCheck() {
    CLI::App& command = addCommand("check", "Compare a model's gradients with finite differences");
    addInputs(command, check_.inputs, "; the others are random");
    command.add_option("--size", check_.openSize, "What a random input has for an open size")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    command.add_option("--order", check_.order, "The highest order of derivative")
        ->check(CLI::Range(1, 8))
        ->capture_default_str();
    command.add_option("--seed", check_.seed, "Of the random inputs and directions")->capture_default_str();
    command.callback([this] { status_ = check(source_, check_) ? 0 : failed; });
  }

  void addTrain() {
    CLI::App& command = addCommand("train", "Train a model, and write the result");
    command
        .add_option("--data", train_.data,
                    "Arrays for the inputs and the labels, in .npz or .safetensors; or a table in CSV or TSV")
        ->type_name("FILE")
        ->required();
    command
        .add_option("--loss", train_.loss,
                    "mse, mae, huber, hinge, cross-entropy, binary-cross-entropy, or the name of a variable "
                    "of the model")
        ->type_name("NAME")
        ->required();
    command.add_option("--out", train_.out, "Where to write the model, as .onnx or .safetensors")
        ->type_name("FILE")
        ->required();
    command
        .add_option("--labels", train_.labels,
                    "Their array or column; by default the one array that is for no input")
        ->type_name("NAME");
    command.add_option("--class-axis", train_.classAxis,
                       "For cross-entropy; by default that of the model's last softmax, or the last");
    addInputs(command, train_.inputs, ", for those that are the same in every batch");
    command
        .add_option("--variables", train_.variables,
                    "Train only those whose names match, such as 'head.*'; may be repeated")
        ->type_name("PATTERN")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--freeze", train_.frozen, "Train none whose names match; may be repeated")
        ->type_name("PATTERN")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--new-head", train_.newHead, "Start the last layer anew, with so many units")
        ->type_name("UNITS")
        ->check(CLI::PositiveNumber);
    command.add_option("--epochs", train_.epochs, "Passes over the data")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    command.add_option("--batch-size", train_.batchSize, "By default 32, unless the model fixes it")
        ->check(CLI::PositiveNumber);
    command.add_option("--accumulate", train_.accumulate, "Batches that make one step")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    command.add_option("--updater", train_.updater, "The optimiser")
        ->check(CLI::IsMember({"adam", "adamw", "sgd", "rmsprop"}))
        ->capture_default_str();
    command.add_option("--learning-rate", train_.learningRate, "The updater's")
        ->check(below(std::numeric_limits<double>::infinity()))
        ->capture_default_str();
    command.add_option("--schedule", train_.schedule, "How the rate falls to 0 over the run")
        ->check(CLI::IsMember({"constant", "cosine", "linear"}))
        ->capture_default_str();
    command.add_option("--warm-up", train_.warmUp, "Steps over which the rate first rises")
        ->check(CLI::NonNegativeNumber);
    command.add_option("--validation", train_.validation, "The share of the examples to hold out")
        ->check(below(1));
    command.add_option("--seed", train_.seed, "Of the order of the examples, and of a new head")
        ->capture_default_str();
    command.add_flag("--inference-mode", train_.inferenceMode,
                     "Keep running statistics as they are, and drop nothing out");
    command.add_option("--tensorboard", train_.tensorBoard, "Write TensorBoard's events there")
        ->type_name("FOLDER");
    CLI::Option* checkpoint =
        command
            .add_option("--checkpoint", train_.checkpoint,
                        "Save the run there after each epoch, and resume it from there")
            ->type_name("FILE")
            ->check([](const std::string& path) { return path.empty() ? "it names no file" : ""; });
    command.add_option("--checkpoint-every", train_.checkpointEvery, "Also save it after so many steps")
        ->type_name("STEPS")
        ->check(CLI::PositiveNumber)
        ->needs(checkpoint);
    command.add_flag("--mpi", usesMpi_, "Share each batch among the processes that mpirun has started");
    addTableOptions(*command.add_option_group("For a table"), train_.table);
    command.callback([this] { trainOnRanks(); });
  }

  /// All ranks get any error, and rank 0 tells of it.
  void trainOnRanks() {
    if (usesMpi_) train_.cluster = world();
    try {
      detail::together(train_.cluster, [this] { train(source_, train_); });
    } catch (const Error&) {
      if (train_.cluster.rank() == 0) throw;
      status_ = failed;
    }
  }

  void addConvert() {
    CLI::App& command = addCommand("convert", "Write a model in another format");
    command.add_option("OUT", out_, "Where to write it, as .onnx, .safetensors or .c")->required();
    addInputs(command, inputs_, ", which fix their shapes");
    command.callback([this] { convert(source_, inputs_, out_); });
  }

  CLI::App app_{"Runs, checks, trains and converts differentiable models.", "dodiff"};
  ModelSource source_;
  std::filesystem::path inputs_, out_;
  bool dot_ = false, usesMpi_ = false;
  RunOptions run_;
  CheckOptions check_;
  TrainOptions train_;
  int status_ = 0;
};

}  // namespace
}  // namespace dodiff::cli

int main(int count, char** arguments) {
  try {
    return dodiff::cli::Program().main(count, arguments);
  } catch (const std::exception& error) {
    std::cerr << "dodiff: " << dodiff::cli::inTermsOfFlags(error.what()) << '\n';
    return dodiff::cli::failed;
  }
}
