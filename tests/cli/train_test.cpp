#include <csignal>

#include "program.h"

namespace penlight::cli {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

const std::string kModel = "fixtures/training/learner.pt";
const std::string kSamples = "fixtures/training/samples.npz";

class Train : public ProgramTest {
 protected:
  Words command(const std::string& name, const Words& more, const std::string& data = kSamples) const {
    Words words = {"train",        kModel, data,        "--save", scratch.path(name + ".safetensors"),
                   "--batch-size", "8",    "--threads", "1"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  std::string weights(const std::string& name) const { return read_file(scratch.path(name + ".safetensors")); }

  /// Sends `signal` to the program as soon as its checkpoint has changed.
  Outcome interrupted(const Words& words, int signal) const {
    const std::string checkpoint = scratch.path("stopped.checkpoint.safetensors");
    const auto contents = [&] { return std::filesystem::exists(checkpoint) ? read_file(checkpoint) : ""; };
    const std::string before = contents();
    return penlight(words, [&] {
      const pid_t program = getpid();
      if (fork() != 0) return;
      while (getppid() == program && contents() == before) usleep(200);
      if (getppid() == program) kill(program, signal);
      _exit(0);
    });
  }
};

TEST_F(Train, LearnsFromArraysAndGivesWeightsThatRunTakes) {
  const std::string report =
      output(command("tuned", {"--epochs", "12", "--learning-rate", "0.03", "--validation-share", "0.25"}));
  EXPECT_THAT(report, AllOf(HasSubstr("36 samples to train on, 12 to validate"),
                            ContainsRegex("epoch 12/12: loss 0.[0-3][0-9]*, validation accuracy 100.0%")));
  const Tensor scores =
      saved({"run", kModel, kSamples + ":x", "--weights", scratch.path("tuned.safetensors")}).read("0.0");
  for (int64_t i = 0; i < 48; ++i) {
    const std::span<const float> row = scores.data<float>().subspan(3 * i, 3);
    EXPECT_EQ(std::ranges::max_element(row) - row.begin(), i % 3);
  }
}

TEST_F(Train, ARunThatIsKilledOrInterruptedEndsWithTheSameWeights) {
  const Words flags = {"--epochs", "60", "--save-every", "0"};
  const std::string report = output(command("whole", {"--epochs", "60"}));
  EXPECT_EQ(interrupted(command("stopped", flags), SIGKILL).status, -SIGKILL);
  const Outcome stopped = interrupted(command("stopped", flags), SIGINT);
  EXPECT_EQ(stopped.status, 128 + SIGINT);
  EXPECT_THAT(stopped.out, AllOf(HasSubstr("resuming"), HasSubstr("run the same command")));
  const size_t last = report.find("epoch 60/60");
  EXPECT_THAT(output(command("stopped", {"--epochs", "60"})),
              HasSubstr(report.substr(last, report.find('\n', last) - last)));
  EXPECT_EQ(weights("stopped"), weights("whole"));
}

TEST_F(Train, DoesNotGoOnFromAnotherRunsCheckpoint) {
  output(command("tuned", {"--epochs", "2"}));
  const std::string first = weights("tuned");
  EXPECT_THAT(complaint(command("tuned", {"--seed", "1"})), AllOf(HasSubstr("another --seed"), HasSubstr("--restart")));
  EXPECT_THAT(complaint(command("tuned", {"--epochs", "1"})), HasSubstr("past epoch 1"));
  EXPECT_EQ(weights("tuned"), first);
  output(command("tuned", {"--seed", "1", "--restart"}));
  EXPECT_NE(weights("tuned"), first);
}

TEST_F(Train, TakesAFolderOfPicturesAsPeopleKeepIt) {
  const std::string picture = read_file("../examples/fashion/picture.png");
  for (const std::string folder : {"data/boots/old", "data/Coats", "data/.thumbnails"}) {
    std::filesystem::create_directories(scratch.path(folder));
    for (const std::string name : {"/a.png", "/B.PNG"}) scratch.write(folder + name, picture);
    for (const std::string name : {"/.DS_Store", "/._a.png", "/notes.txt"}) scratch.write(folder + name, "junk");
  }
  Words flags = {
      "--resize",          "8", "--crop", "8", "--epochs", "1", "--only", "head", "--restart", "--validation",
      scratch.path("data")};
  const auto words = [&] { return command("tuned", flags, scratch.path("data")); };
  EXPECT_THAT(output(words()), AllOf(HasSubstr("4 samples to train on, 4 to validate; files left out"),
                                     HasSubstr("classes: 0 Coats, 1 boots\n")));

  const Trainer tuned(Module::load(kModel));
  const Trainer original(Module::load(kModel));
  tuned.load_weights(scratch.path("tuned.safetensors"));
  for (const WeightInfo& weight : tuned.weights()) {
    EXPECT_EQ(std::ranges::equal(tuned.weight(weight.name).bytes(), original.weight(weight.name).bytes()),
              !weight.name.starts_with("head"))
        << weight.name;
  }

  flags.insert(flags.end(), {"--labels", scratch.write("labels.txt", "hats\r\nboots\r\nCoats\r\n")});
  EXPECT_THAT(output(words()), HasSubstr("classes: 0 hats, 1 boots, 2 Coats"));
  scratch.write("data/Coats/a.png", picture.substr(0, 60));
  EXPECT_THAT(complaint(words()), HasSubstr("Coats/a.png"));
}

TEST_F(Train, NamesWhatIsWrong) {
  EXPECT_THAT(complaint({"train", kModel, kSamples}, 2), HasSubstr("--save"));
  EXPECT_THAT(complaint({"train", kModel, "--save", scratch.path("w")}, 2), HasSubstr("DATA"));
  const std::string copy = scratch.write("model.pt", read_file(kModel));
  EXPECT_THAT(complaint({"train", copy, kSamples, "--save", copy}), HasSubstr("would overwrite"));
  EXPECT_THAT(complaint(command("a", {"--only", "fc"})), HasSubstr("it has features, head"));
  EXPECT_THAT(complaint(command("a", {}, fixture("expected.npz"))), HasSubstr("must have x and y"));
  EXPECT_THAT(complaint(command("a", {}, kModel + "x")), HasSubstr("No such file"));
  EXPECT_THAT(complaint(command("missing/a", {})), HasSubstr("cannot write"));
  EXPECT_THAT(complaint(command("b", {"--optimizer", "sgd", "--learning-rate", "1e38"})),
              HasSubstr("lower --learning-rate"));
}

}  // namespace
}  // namespace penlight::cli
