#include "penlight/tasks/sound.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "support/failure.h"
#include "support/files.h"

namespace penlight {
namespace {

uint64_t little_endian(std::string_view bytes) {
  uint64_t number = 0;
  std::ranges::copy(bytes, reinterpret_cast<char*>(&number));
  return number;
}

class WavReader {
 public:
  explicit WavReader(const std::string& path) : file_(tasks::open_file(path)) {
    const std::string start = take(12);
    tasks::require(start.starts_with("RIFF") && start.ends_with("WAVE"), "it is not a WAV file");
    while (true) {
      const std::string header = take(8);
      left_ = little_endian(header.substr(4));
      if (header.starts_with("data")) break;
      left_ += left_ % 2;
      if (header.starts_with("fmt ")) read_format(take_of_chunk());
      while (left_ > 0) take_of_chunk();
    }
    tasks::require(channels > 0, "the WAV file is damaged: it does not say what its samples are");
    // A program that writes to a pipe can't go back to fill in the length.
    has_length_ = left_ != 0 && left_ != UINT32_MAX && (left_ < 0x7fff0000 || left_ > 0x80000000);
  }

  size_t read(std::span<float> samples) {
    const size_t frame = width_ * channels;
    const size_t room = samples.size() / channels * frame;
    std::string bytes(has_length_ ? static_cast<size_t>(std::min<uint64_t>(room, left_)) : room, '\0');
    const size_t size = tasks::read_some(file_, bytes.data(), bytes.size());
    left_ -= size;
    tasks::require(!has_length_ || size == bytes.size(), "the WAV file is truncated: ", left_,
                   " bytes of its samples are missing");
    const size_t count = size / frame * channels;
    for (size_t i = 0; i < count; ++i)
      samples[i] = sample_of(little_endian(std::string_view(bytes).substr(i * width_, width_)));
    return count;
  }

  int sample_rate = 0;
  int channels = 0;

 private:
  std::string take(size_t size) {
    std::string bytes(size, '\0');
    tasks::require(tasks::read_some(file_, bytes.data(), size) == size,
                   "it is no WAV file, or is truncated before its samples");
    return bytes;
  }

  std::string take_of_chunk() {
    std::string bytes = take(static_cast<size_t>(std::min<uint64_t>(left_, 1 << 16)));
    left_ -= bytes.size();
    return bytes;
  }

  void read_format(std::string_view format) {
    constexpr uint64_t kIntegers = 1;
    constexpr uint64_t kFloats = 3;
    constexpr uint64_t kExtensible = 0xfffe;
    tasks::require(format.size() >= 16, "the WAV file is damaged: its format is too short");
    uint64_t kind = little_endian(format.substr(0, 2));
    if (kind == kExtensible && format.size() >= 26) kind = little_endian(format.substr(24, 2));
    channels = static_cast<int>(little_endian(format.substr(2, 2)));
    sample_rate = static_cast<int>(std::min<uint64_t>(little_endian(format.substr(4, 4)), INT32_MAX));
    width_ = static_cast<size_t>(little_endian(format.substr(14, 2)) + 7) / 8;
    has_floats_ = kind == kFloats;
    if (has_floats_ ? width_ == 4 || width_ == 8 : kind == kIntegers && width_ >= 1 && width_ <= 4) return;
    throw Error(ErrorCode::Unsupported,
                tasks::joined("the WAV file's samples have the encoding ", kind, " and ", width_, " bytes"), {},
                "save it as PCM, or decode it and give the samples");
  }

  float sample_of(uint64_t bits) const {
    if (has_floats_)
      return width_ == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                         : static_cast<float>(std::bit_cast<double>(bits));
    const auto top = static_cast<uint32_t>((width_ == 1 ? bits ^ 0x80 : bits) << (32 - 8 * width_));
    return static_cast<float>(static_cast<int32_t>(top)) * 0x1p-31F;
  }

  tasks::File file_;
  uint64_t left_ = 0;  // Of the chunk that is being read.
  size_t width_ = 0;
  bool has_floats_ = false;
  bool has_length_ = true;
};

}  // namespace

Sound Sound::borrow(std::span<const float> samples, int sample_rate, int channels) {
  tasks::require(channels > 0 && samples.size() % channels == 0, samples.size(), " samples are no whole frames of ",
                 channels, " channels");
  return {sample_rate, channels, [samples, channels](std::span<float> room) mutable {
            const size_t count = std::min(samples.size(), room.size() / channels * channels);
            std::ranges::copy(samples.first(count), room.begin());
            samples = samples.subspan(count);
            return count;
          }};
}

Sound Sound::open_wav(const std::string& path) {
  const auto reader = tasks::guarded(path, [&] { return std::make_shared<WavReader>(path); });
  return {reader->sample_rate, reader->channels,
          [reader, path](std::span<float> room) { return tasks::guarded(path, [&] { return reader->read(room); }); }};
}

}  // namespace penlight
