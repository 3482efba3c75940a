#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "commands/commands.h"
#include "media/sound_reader.h"
#include "report/progress.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/memory.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

std::string subtitle_time(double seconds) {
  const int64_t total = std::llround(1000 * seconds);
  return fmt::format("{:02}:{:02}:{:02},{:03}", total / 3'600'000, total / 60'000 % 60, total / 1000 % 60,
                     total % 1000);
}

// An empty line would end the subtitle.
std::string subtitle(size_t number, const Segment& segment) {
  std::string line(trim(segment.text));
  std::erase(line, '\n');
  return fmt::format("{}\n{} --> {}\n{}\n\n", number, subtitle_time(segment.start), subtitle_time(segment.end), line);
}

void print_transcript(const Transcript& transcript) {
  nlohmann::ordered_json segments = nlohmann::ordered_json::array();
  for (const Segment& segment : transcript.segments)
    segments.push_back({{"start", segment.start}, {"end", segment.end}, {"text", segment.text}});
  const nlohmann::ordered_json json = {{"text", transcript.text},
                                       {"language", transcript.language},
                                       {"segments", segments},
                                       {"peak_rss_mb", peak_resident_mib()}};
  print(json.dump(-1, ' ', true) + "\n");
}

}  // namespace

void transcribe(const Request& request) {
  const std::string& path = request.arguments[0];
  const SoundFile file = concerning(path, [&] { return open_sound(path); });
  const SpeechRecognizer recognizer = SpeechRecognizer::load(request.model, {request.load, request.text.tokenizer});
  const CancelOnInterrupt interrupt;
  const auto total = static_cast<size_t>(std::ceil(file.seconds));
  ProgressBar bar(0, total);

  TranscriptionOptions options = request.text.transcription;
  options.timestamps |= request.text.as_subtitles;
  options.cancellation = interrupt.cancellation;
  options.on_progress = [&](double seconds) {
    bar.show("seconds", std::min(static_cast<size_t>(seconds), total), "transcribing");
  };
  size_t count = 0;
  options.on_segment = [&](const Segment& segment) {
    if (request.json) return;
    bar.hide();
    print_text(request.text.as_subtitles ? subtitle(++count, segment) : std::string(trim(segment.text)) + "\n");
  };
  const Transcript transcript = recognizer.transcribe(file.sound, options);
  bar.hide();
  if (request.json) print_transcript(transcript);
  if (transcript.is_cancelled) throw Interrupted{SIGINT};
}

}  // namespace penlight::cli
