#include "flags/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "flags/text_flags.h"
#include "flags/values.h"
#include "penlight/penlight.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

constexpr const char* kMainFooter = R"(Examples:
  penlight run resnet18.pt cat.jpg --labels imagenet-labels.txt
  penlight run model.pt input.npy 3 '"text"' --save out.npz
  penlight bench model.pt input.npy --threads 1 --profile
  penlight check model.pte --data weights.ptd
  penlight inspect model.pt
  penlight chat smollm2/
  penlight train model.pt pictures/ --only fc --save tuned.safetensors

Each command has its own --help. Exit status: 0 for success, 1 for a bad model or input, 2 for bad usage.)";

constexpr const char* kArgumentsFooter = R"(Each ARG is one argument of the method:
  x.npy, inputs.npz:name      an array that NumPy saved
  photo.jpg, .png or .webp    float32 [1, channels, height, width], prepared as in torchvision
  sound.wav                   float32 [channels, frames]
  3, -0.5, true, null         an int, a float, a bool, None
  '"text"', '[1, 2]'          a string, a list or tuple
  '{"dict": [["key", 1]]}'    a dict
  '[{"tensor": "x.npy"}]'     a tensor inside another value

Examples:
)";

constexpr const char* kRunExamples = R"(  penlight run resnet18.pt cat.jpg --labels imagenet-labels.txt --top 3
  penlight run digits.pt seven.png --grey --resize 28 --crop 28 --mean 0.13 --std 0.31
  penlight run model.pt --method encode inputs.npz:ids inputs.npz:mask --save out.npz
  penlight run model.pt --calls calls.json --save out.npz)";

constexpr const char* kBenchExamples = R"(  penlight bench resnet18.pt cat.jpg --threads 1 --profile
  penlight bench model.pt --calls calls.json --runs 100 --json)";

constexpr const char* kCheckExamples = R"(Examples:
  penlight check model.pt
  penlight check model.pt photo.jpg --resize 256 --crop 224 --device vulkan
  penlight check model.pt --calls calls.json --expect recorded.npz --tolerance 1e-3)";

constexpr const char* kTrainFooter =
    R"(DATA is a folder with a folder of pictures for each class, or an .npz file with x and y.
A checkpoint lies beside the file of --save. After an interrupt, the same command goes on from it.

Examples:
  penlight train resnet18.pt pictures/ --only fc --epochs 5 --save tuned.safetensors
  penlight train model.pt data.npz --optimizer sgd --momentum 0.9 --learning-rate 0.01 --save tuned.safetensors
  penlight run resnet18.pt cat.jpg --weights tuned.safetensors)";

constexpr std::string_view kCommands =
    "run, bench, check, inspect, train, chat, generate, tokenize, transcribe and embed";
constexpr int64_t kMaxSide = 16384;

/// No sides for "none", one for "224", and two for "480x640".
std::vector<int64_t> parse_sides(std::string_view flag, const std::string& text) {
  if (text == "none") return {};
  std::vector<int64_t> sides;
  for (const std::string_view part : split(text, 'x')) {
    const std::optional<int64_t> side = whole_number(part, 1, kMaxSide);
    if (!side || sides.size() == 2) {
      throw UsageError(
          fmt::format("{} takes a side from 1 to {}, HEIGHTxWIDTH or none, got {}", flag, kMaxSide, excerpt(text)));
    }
    sides.push_back(*side);
  }
  return sides;
}

void check_normalisation(const PictureOptions& picture) {
  for (const size_t count : {picture.mean.size(), picture.deviation.size()}) {
    if (count <= 1 || (count == 3 && !picture.grey)) continue;
    throw UsageError(fmt::format("--mean and --std take {}, got {}",
                                 picture.grey ? "1 number with --grey" : "1 or 3 numbers", count));
  }
  if (std::ranges::count(picture.deviation, 0.0) > 0) throw UsageError("--std can't be 0");
}

/// The arguments are not declared to CLI11, which would split "[1, 2]" at its commas, so the usage line adds them.
class UsageWithArguments : public CLI::Formatter {
 public:
  explicit UsageWithArguments(const char* arguments) : arguments_(arguments) {}

  std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
    return fmt::format("Usage: {} [OPTIONS] MODEL {}\n", name, arguments_);
  }

 private:
  const char* arguments_;
};

void add_picture_options(CLI::App& command, PictureOptions& picture) {
  const auto add = [&](const char* flag, const char* value_name, const char* help,
                       const std::function<void(const std::string&)>& take) {
    add_text(command, flag, value_name, help, take)->group("Pictures");
  };
  add("--resize", "SIZE", "The shorter side, HEIGHTxWIDTH or none (default 256)", [&](const std::string& text) {
    const std::vector<int64_t> sides = parse_sides("--resize", text);
    picture.resize = std::monostate();
    if (sides.size() == 1) picture.resize = sides[0];
    if (sides.size() == 2) picture.resize = Extent{sides[0], sides[1]};
  });
  add("--crop", "SIZE", "The centre to keep: a side, HEIGHTxWIDTH or none (default 224)", [&](const std::string& text) {
    const std::vector<int64_t> sides = parse_sides("--crop", text);
    picture.crop.reset();
    if (!sides.empty()) picture.crop = Extent{sides.front(), sides.back()};
  });
  add("--interpolation", "NAME", "bilinear (default) or bicubic", [&](const std::string& text) {
    if (text != "bilinear" && text != "bicubic") {
      throw UsageError("--interpolation takes bilinear or bicubic, got " + excerpt(text));
    }
    picture.interpolation = text == "bicubic" ? Interpolation::Bicubic : Interpolation::Bilinear;
  });
  add("--mean", "R,G,B", "Subtracted after scaling to 0..1 (default ImageNet's; 0 with --grey)",
      [&](const std::string& text) { picture.mean = parse_numbers("--mean", text); });
  add("--std", "R,G,B", "Then divided by (default ImageNet's; 1 with --grey)",
      [&](const std::string& text) { picture.deviation = parse_numbers("--std", text); });
  command.add_flag("--grey,--gray", picture.grey, "One channel in place of red, green and blue")->group("Pictures");
}

CLI::App& add_command(CLI::App& app, const char* name, const char* help, Request& request) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_path(command, "MODEL", "The model file", request.model);
  add_path(command, "--weights", "A safetensors file of weights, in place of the model's own", request.weights_file);
  add_load_options(command, request);
  return command;
}

/// A command that calls a method.
CLI::App& add_calling_command(CLI::App& app, const char* name, const char* help, const char* examples,
                              Request& request) {
  CLI::App& command = add_command(app, name, help, request);
  command.allow_extras()->footer(std::string(kArgumentsFooter) + examples);
  command.formatter(std::make_shared<UsageWithArguments>("[ARG...]"));
  CLI::Option* const method = command.add_option("--method", request.method, "The method to call (default forward)");
  method->type_name("NAME");
  add_path(command, "--calls", "A JSON file of calls, in place of ARG", request.calls_file)->excludes(method);
  add_device_options(command, request);
  add_picture_options(command, request.media.picture);
  add_text(command, "--sample-rate", "HZ", "Resample sound to this rate (default: the file's own)",
           [&](const std::string& text) {
             request.media.sample_rate = static_cast<int>(parse_count("--sample-rate", text, 1, 1'000'000));
           })
      ->group("Sound");
  return command;
}

void add_check(CLI::App& app, CommandLine& line) {
  Request& request = line.request;
  CLI::App& command = add_calling_command(
      app, "check", "Say whether and where a model will run, and compare its results", kCheckExamples, request);
  command.callback([&] { line.command = check; });
  CLI::Option* const expect =
      add_path(command, "--expect", "An .npz file of their results, named as by run --save", request.expect_file);
  add_text(command, "--tolerance", "X", "The relative error allowed (default 1e-4)", [&](const std::string& text) {
    request.tolerance = parse_amount("--tolerance", text);
  })->needs(expect);
}

void add_train(CLI::App& app, CommandLine& line) {
  Request& request = line.request;
  TrainingRequest& training = request.training;
  CLI::App& command = add_command(app, "train", "Fine-tune a model on labelled pictures or arrays", request);
  command.callback([&] { line.command = train; })->allow_extras()->footer(kTrainFooter);
  command.formatter(std::make_shared<UsageWithArguments>("DATA"));
  const auto add_count = [&](const char* flag, const char* help, int64_t lowest, auto& count) {
    add_text(command, flag, "N", help,
             [flag, lowest, &count](const std::string& text) { count = parse_count(flag, text, lowest, kMaxCount); });
  };
  const auto add_amount = [&](const char* flag, const char* help, auto& amount) {
    return add_text(command, flag, "X", help,
                    [flag, &amount](const std::string& text) { amount = parse_amount(flag, text); });
  };
  add_path(command, "--save", "The safetensors file for the trained weights", request.save_file)->required();
  add_path(command, "--labels", "Class names, one on each line: they number the folders", request.labels_file);
  CLI::Option* const validation =
      add_path(command, "--validation", "Data to measure the accuracy on", training.validation);
  add_amount("--validation-share", "Or the share of DATA to hold out for that (default 0.1)", training.validation_share)
      ->excludes(validation);
  command.add_option("--only", training.only, "Train just this layer; it may be given again")
      ->type_name("LAYER")
      ->allow_extra_args(false);
  command.add_option("--freeze", training.frozen, "Leave this layer as it is; it may be given again")
      ->type_name("LAYER")
      ->allow_extra_args(false);
  add_count("--epochs", "Passes over the data (default 10)", 1, training.epochs);
  add_count("--batch-size", "Samples in a step (default 32, or what the model was exported for)", 1,
            training.batch_size);
  add_text(command, "--loss", "NAME", "By default cross_entropy for classes, and mean_squared_error for floats",
           [&](const std::string& text) {
             training.loss = parse_choice<Loss>("--loss", text,
                                                {"cross_entropy", "negative_log_likelihood", "binary_cross_entropy",
                                                 "mean_squared_error", "l1", "huber"});
           });
  add_text(command, "--optimizer", "NAME", "sgd, adam or adamw (default)", [&](const std::string& text) {
    training.options.optimizer = parse_choice<Optimizer>("--optimizer", text, {"sgd", "adam", "adamw"});
  });
  add_amount("--learning-rate", "Default 0.001", training.options.learning_rate);
  add_amount("--momentum", "For sgd (default 0)", training.options.momentum);
  add_amount("--weight-decay", "Default 0.01 for adamw, and otherwise 0", training.options.weight_decay);
  add_amount("--clip", "The largest norm of the gradients (default: no limit)", training.options.max_gradient_norm);
  add_count("--seed", "For the order of the samples, and dropout (default 0)", 0, training.seed);
  add_amount("--save-every", "Seconds between checkpoints (default 30)", training.save_every);
  command.add_flag("--restart", training.restart, "Start over, even if there is a checkpoint");
  command.add_option("--method", request.method, "The method to train (default forward)")->type_name("NAME");
  add_device_options(command, request);
  add_picture_options(command, request.media.picture);
}

void check_training(const Request& request) {
  if (request.arguments.size() != 1) {
    throw UsageError(fmt::format("train takes one DATA after the model, a folder or an .npz file, got {}",
                                 request.arguments.size()));
  }
  if (request.training.validation_share >= 1) throw UsageError("--validation-share must be below 1");
}

void add_commands(CLI::App& app, CommandLine& line) {
  Request& request = line.request;
  CLI::App& running =
      add_calling_command(app, "run", "Call a model, and show or save its results", kRunExamples, request);
  running.callback([&] { line.command = run; });
  add_path(running, "--save", "Write the results to an .npz file", request.save_file);
  running.add_flag("--keep-going", request.keep_going, "Make the later calls even if one fails");
  CLI::Option* const labels =
      add_path(running, "--labels", "Class names, one on each line: show the top classes", request.labels_file);
  add_text(running, "--top", "N", "How many classes to show (default 5)", [&](const std::string& text) {
    request.top = parse_count("--top", text, 1, kMaxCount);
  })->needs(labels);

  CLI::App& timing = add_calling_command(app, "bench", "Time one call over and over", kBenchExamples, request);
  timing.callback([&] { line.command = bench; });
  add_text(timing, "--runs", "N", "Calls to time after the first (default: 2 seconds' worth)",
           [&](const std::string& text) { request.runs = parse_count("--runs", text, 1, kMaxCount); });
  timing.add_flag("--profile", request.profile, "Also show the time of each layer");
  timing.add_flag("--json", request.json, "Print JSON");

  add_check(app, line);
  add_train(app, line);
  add_text_commands(app, line);
  add_command(app, "inspect", "Show a model's format, methods, operators, weights and extra files", request)
      .callback([&] { line.command = inspect; })
      ->footer("Example:\n  penlight inspect model.pt");
}

bool is_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && word.find_first_of("0123456789.") != 1 && word != "-Infinity";
}

/// The words that CLI11 left, then those after "--".
std::vector<std::string> arguments_of(const CLI::App& app, const std::vector<std::string>& after_separator) {
  std::vector<std::string> arguments = app.remaining(true);
  const auto flag = std::ranges::find_if(arguments, is_flag);
  if (flag != arguments.end()) throw UsageError("there is no option " + *flag);
  arguments.insert(arguments.end(), after_separator.begin(), after_separator.end());
  return arguments;
}

}  // namespace

CommandLine parse_command_line(std::vector<std::string> words) {
  CommandLine line;
  CLI::App app("Runs PyTorch model files without libtorch.", "penlight");
  app.set_version_flag("--version", fmt::format("penlight {}", version()), "Print the version and exit");
  app.require_subcommand(0, 1)->footer(kMainFooter);
  add_commands(app, line);

  if (!words.empty() && !is_flag(words[0]) &&
      app.get_subcommands([&](CLI::App* command) { return command->check_name(words[0]); }).empty()) {
    throw UsageError(fmt::format("there is no command {}; the commands are {}", excerpt(words[0]), kCommands));
  }
  const auto separator = std::ranges::find(words, "--");
  const std::vector<std::string> after_separator(separator == words.end() ? separator : separator + 1, words.end());
  words.erase(separator, words.end());
  std::ranges::reverse(words);  // CLI11 takes them from the back.
  try {
    app.parse(words);
  } catch (const CLI::CallForVersion& request) {
    line.text = fmt::format("{}\n", request.what());
  } catch (const CLI::CallForHelp&) {
    line.text = app.help();
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!line.text.empty()) return line;

  if (line.command == nullptr) throw UsageError(fmt::format("a command is needed, which is one of {}", kCommands));
  line.request.arguments = arguments_of(app, after_separator);
  if (line.request.model.empty()) {
    if (line.request.arguments.empty()) throw UsageError("MODEL is required");
    line.request.model = line.request.arguments.front();
    line.request.arguments.erase(line.request.arguments.begin());
  }
  if (!line.request.arguments.empty() && (line.command == inspect || !line.request.calls_file.empty())) {
    throw UsageError(fmt::format("{} takes no arguments for the model, got {}",
                                 line.command == inspect ? "inspect" : "--calls", excerpt(line.request.arguments[0])));
  }
  check_text_request(line);
  if (line.command == train) check_training(line.request);
  check_normalisation(line.request.media.picture);
  return line;
}

}  // namespace penlight::cli
