#include "media/sound_reader.h"

#include <sndfile.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <utility>
#include <vector>

#include "support/bytes.h"
#include "support/failure.h"

namespace penlight::cli {
namespace {

/// A program that writes to a pipe can't go back to fill in the length, and leaves a value near 2^31 or 2^32.
bool is_unknown_length(uint64_t size) { return (size >= 0x7FFF0000 && size <= 0x80000000) || size == 0xFFFFFFFF; }

/// libsndfile would read what there is of a cut file, and say nothing. `bytes` are the first of the file's `length`.
void require_all_samples(std::string_view bytes, uint64_t length) {
  const ByteOrder order = bytes.starts_with("RIFX") ? ByteOrder::Big : ByteOrder::Little;
  const bool long_sizes = bytes.starts_with("RF64") && has_at(bytes, 12, "ds64");
  for (uint64_t at = 12; holds(bytes, at, 8);) {
    const uint64_t size = read_unsigned(bytes, at + 4, 4, order);
    if (has_at(bytes, at, "data")) {
      const uint64_t declared = long_sizes ? read_unsigned(bytes, 28, 8) : size;
      const uint64_t present = length - at - 8;
      require(declared <= present || is_unknown_length(declared),
              "the WAV file is truncated: it has {} of its {} bytes of samples", present, declared);
      return;
    }
    at += 8 + size + size % 2;
  }
  require(bytes.size() < length, "the WAV file is truncated or damaged: its {} bytes have no data chunk", length);
}

struct MemoryFile {
  std::string_view bytes;
  sf_count_t position = 0;

  static MemoryFile& of(void* self) { return *static_cast<MemoryFile*>(self); }
  static sf_count_t length(void* self) { return std::ssize(of(self).bytes); }
  static sf_count_t tell(void* self) { return of(self).position; }

  static sf_count_t seek(sf_count_t offset, int origin, void* self) {
    sf_count_t base = 0;
    if (origin == SEEK_CUR) base = tell(self);
    if (origin == SEEK_END) base = length(self);
    return of(self).position = base + std::clamp(offset, -base, length(self) - base);
  }

  static sf_count_t read(void* destination, sf_count_t size, void* self) {
    MemoryFile& file = of(self);
    const auto count = static_cast<sf_count_t>(file.bytes.copy(
        static_cast<char*>(destination), static_cast<size_t>(size), static_cast<size_t>(file.position)));
    file.position += count;
    return count;
  }
};

struct CloseSound {
  void operator()(SNDFILE* sound) const { sf_close(sound); }
};

}  // namespace

bool is_wav(std::string_view bytes) {
  return (bytes.starts_with("RIFF") || bytes.starts_with("RIFX") || bytes.starts_with("RF64")) &&
         has_at(bytes, 8, "WAVE");
}

Waveform read_wav(std::string_view bytes) {
  require_all_samples(bytes, bytes.size());
  MemoryFile file = {bytes};
  SF_VIRTUAL_IO callbacks = {MemoryFile::length, MemoryFile::seek, MemoryFile::read, nullptr, MemoryFile::tell};
  SF_INFO info = {};
  const std::unique_ptr<SNDFILE, CloseSound> sound(sf_open_virtual(&callbacks, SFM_READ, &info, &file));
  if (!sound) fail("the WAV file can't be decoded: {}", std::string_view(sf_strerror(nullptr)));

  // Memory follows the samples that are really there, and not a count in the header.
  constexpr sf_count_t kBlockFrames = 4096;
  std::vector<float> block(static_cast<size_t>(kBlockFrames * info.channels));
  std::vector<float> interleaved;
  for (sf_count_t count = 0; (count = sf_readf_float(sound.get(), block.data(), kBlockFrames)) > 0;) {
    interleaved.insert(interleaved.end(), block.begin(), block.begin() + count * info.channels);
  }
  if (sf_error(sound.get()) != SF_ERR_NO_ERROR) {
    fail("the WAV file can't be decoded: {}", std::string_view(sf_strerror(sound.get())));
  }
  require(!interleaved.empty(), "the WAV file has no samples");
  return {info.samplerate, info.channels, std::move(interleaved)};
}

SoundFile open_sound(const std::string& path) {
  std::error_code ignored;
  const bool is_regular = std::filesystem::is_regular_file(path, ignored);
  if (is_regular) {
    std::string start(1 << 16, '\0');
    start.resize(std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
    if (is_wav(start)) require_all_samples(start, std::filesystem::file_size(path, ignored));
  }
  SF_INFO info = {};
  const std::shared_ptr<SNDFILE> file = std::unique_ptr<SNDFILE, CloseSound>(sf_open(path.c_str(), SFM_READ, &info));
  if (!file) fail("it can't be read as sound: {}", std::string_view(sf_strerror(nullptr)));
  // An MP3 only lets its length be guessed, and a pipe's header may have none.
  const bool has_length = is_regular && info.frames < SF_COUNT_MAX;
  const bool is_exact = has_length && (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC;
  const auto read = [=, done = sf_count_t{0}](std::span<float> room) mutable {
    const sf_count_t count = sf_readf_float(file.get(), room.data(), std::ssize(room) / info.channels);
    done += count;
    require(sf_error(file.get()) == SF_ERR_NO_ERROR, "{}: the sound is damaged: {}", path,
            std::string_view(sf_strerror(file.get())));
    require(count > 0 || !is_exact || done >= info.frames, "{}: the sound is truncated: it has {} of its {} frames",
            path, done, info.frames);
    return static_cast<size_t>(count * info.channels);
  };
  return {{info.samplerate, info.channels, read}, has_length ? static_cast<double>(info.frames) / info.samplerate : 0};
}

}  // namespace penlight::cli
