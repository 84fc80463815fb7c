#include "core/partition/transfer/scrubber.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

namespace weir::partition {
namespace {

constexpr std::int64_t kScrubBytesPerTick = std::int64_t{1} << 20U;
/// The least that one read counts against the scrub's budget.
constexpr std::int64_t kSeekBytes = std::int64_t{16} << 10U;

}  // namespace

void Scrubber::scrub() {
  for (const auto& [file, prefix] : files_.manifest()) unscrubbed_.insert(file);
}

void Scrubber::tick() {
  client_.tick();
  allowance_ = kScrubBytesPerTick;
  if (std::exchange(throttled_, false)) return check();
  if (!file_) next();
}

void Scrubber::hear_complaint(NodeId copier, storage::FileId file) {
  files_.suspects()->insert(file);
  complaints_.insert_or_assign(copier, file);
}

bool Scrubber::would_fail_again(NodeId copier) const {
  const auto complaint = complaints_.find(copier);
  return complaint != complaints_.end() && damaged_.contains(complaint->second);
}

void Scrubber::forget_dropped() {
  if (!files_.has_unsealed_drops()) return;
  const auto gone = [this](storage::FileId file) { return files_.gone(file); };
  for (std::set<storage::FileId>* files : {&unscrubbed_, &damaged_, &round_}) {
    std::erase_if(*files, gone);
  }
  if (!file_ || !gone(*file_)) return;
  lifetime_.renew();
  client_.cancel();
  file_.reset();
  throttled_ = false;
}

void Scrubber::next() {
  if (round_.empty() && !damaged_.empty() && context_.now() >= next_round_) {
    round_ = damaged_;
    next_round_ = context_.now() + context_.link_timeout / 4;
    ++rounds_;
  }
  std::set<storage::FileId>& suspects = *files_.suspects();
  std::erase_if(suspects, [this](storage::FileId file) {
    return damaged_.contains(file) || !files_.manifest().contains(file);
  });
  for (const storage::FileId file : damaged_) unscrubbed_.erase(file);
  if (!suspects.empty()) {
    begin(*suspects.begin(), /*paced=*/false);
  } else if (!round_.empty()) {
    begin(round_.extract(round_.begin()).value(), /*paced=*/false);
  } else if (!unscrubbed_.empty()) {
    begin(*unscrubbed_.begin(), /*paced=*/true);
  }
}

void Scrubber::begin(storage::FileId file, bool paced) {
  // One file is checked or repaired at a time.
  WEIR_ASSERT(!file_ && !throttled_);
  file_ = file;
  paced_ = paced;
  expected_ = files_.manifest().at(file);
  read_ = {};
  damaged_.contains(file) ? on_checked(false) : check();
}

void Scrubber::check() {
  WEIR_ASSERT(file_ && read_.size <= expected_.size);
  if (read_.size == expected_.size) return on_checked(read_ == expected_);
  throttled_ = paced_ && allowance_ <= 0;
  if (throttled_) return;
  const std::uint64_t size =
      std::min<std::uint64_t>(expected_.size - read_.size, kScrubBytesPerTick);
  allowance_ -= std::max(static_cast<std::int64_t>(size), kSeekBytes);
  context_.volume.read(files_.name(*file_), read_.size, size,
                       lifetime_.guard([this, size](const Result<Bytes>& bytes) {
                         if (!bytes || bytes->size() != size) return on_checked(false);
                         read_ = read_.extended(bytes->view());
                         check();
                       }));
}

void Scrubber::on_checked(bool intact) {
  WEIR_ASSERT(file_.has_value());
  if (intact) return finish(true);
  if (damaged_.insert(*file_).second) {
    context_.tracer.probe(Probe::damaged_file_found);
    const std::string_view remedy =
        file_->kind == storage::FileKind::index ? "looking for a sound copy"
        : has_peers() ? "looking for a sound copy (without one, use `weir salvage`)"
                      : "no other replica has a copy, so use `weir salvage`";
    context_.tracer.damage(fmt::format("the file '{}' is damaged; {}", files_.name(*file_), remedy),
                           files_.name(*file_));
  }
  if (file_->kind == storage::FileKind::index && files_.make_index) return make_index_again();
  find_peer();
}

void Scrubber::make_index_again() {
  WEIR_ASSERT(file_ && file_->kind == storage::FileKind::index);
  files_.make_index(*file_, expected_.size, lifetime_.guard([this](const Result<Bytes>& index) {
    if (!index || storage::FilePrefix().extended(index->view()) != expected_) return find_peer();
    context_.volume.write(files_.name(*file_), 0, *index);
    complete(Probe::index_made_again, "its segment");
  }));
}

void Scrubber::complete(Probe probe, const std::string& source) {
  WEIR_ASSERT(file_ && damaged_.contains(*file_));
  const std::string name = files_.name(*file_);
  context_.volume.sync(name, lifetime_.guard([=, this] {
    context_.volume.sync_directory(lifetime_.guard([=, this] {
      context_.tracer.probe(probe);
      context_.tracer.notice(trace::Level::info,
                             fmt::format("the file '{}' is repaired from {}", name, source));
      finish(true);
    }));
  }));
}

void Scrubber::find_peer() {
  // Only a file known to be damaged is ever overwritten.
  WEIR_ASSERT(file_ && damaged_.contains(*file_));
  for (std::size_t i = 0; i < peers_.size(); ++i) {
    peer_ = peers_[(rounds_ + i) % peers_.size()];
    if (!context_.transport.reaches(peer_.node)) continue;
    marks_ = {{}};
    return verify_peer_copy();
  }
  finish(false);
}

void Scrubber::verify_peer_copy() {
  WEIR_ASSERT(file_ && !marks_.empty());
  if (marks_.back().size >= expected_.size) {
    return marks_.back() == expected_ ? compare(0) : finish(false);
  }
  client_.ask(peer_, AskFile{*file_, marks_.back().size, expected_.size},
              [this](TransferReply& transfer_reply) {
                const auto* part = std::get_if<FilePart>(&transfer_reply.body);
                if (part == nullptr || part->bytes.empty()) return finish(false);
                marks_.push_back(marks_.back().extended(part->bytes.view()));
                verify_peer_copy();
              });
}

void Scrubber::compare(std::size_t piece) {
  WEIR_ASSERT(file_ && piece < marks_.size());
  const std::string name = files_.name(*file_);
  if (piece + 1 == marks_.size()) {
    return complete(Probe::file_repaired, fmt::format("node {}", peer_.node));
  }
  context_.volume.read(name, marks_[piece].size, marks_[piece + 1].size - marks_[piece].size,
                       lifetime_.guard([this, piece](const Result<Bytes>& own) {
                         const bool same =
                             own && marks_[piece].extended(own->view()) == marks_[piece + 1];
                         same ? compare(piece + 1) : replace(piece);
                       }));
}

void Scrubber::replace(std::size_t piece) {
  WEIR_ASSERT(piece + 1 < marks_.size());
  // Bytes are taken only from a peer whose whole copy has the manifest's checksum.
  WEIR_ASSERT(marks_.back() == expected_);
  client_.ask(
      peer_, AskFile{*file_, marks_[piece].size, marks_[piece + 1].size},
      [this, piece](TransferReply& transfer_reply) {
        const auto* part = std::get_if<FilePart>(&transfer_reply.body);
        if (part == nullptr || marks_[piece].extended(part->bytes.view()) != marks_[piece + 1]) {
          return finish(false);
        }
        overwrite(marks_[piece].size, part->bytes, [this, piece] { compare(piece + 1); });
      });
}

void Scrubber::overwrite(std::uint64_t offset, const Bytes& sound, const Callback& done) {
  const auto narrow = [=, this](const Result<Bytes>& own) {
    if (own && own->view() == sound.view()) return done();
    const std::uint64_t first = offset / storage::kBlockBytes;
    const std::uint64_t last = (offset + sound.size() - 1) / storage::kBlockBytes;
    const bool absent = own ? own->empty() : own.error().code == ErrorCode::not_found;
    if (absent || first == last) {
      return context_.volume.write(files_.name(*file_), offset, sound, lifetime_.guard(done));
    }
    const std::uint64_t half = (first + last + 1) / 2 * storage::kBlockBytes - offset;
    overwrite(offset, sound.slice(0, half),
              [=, this] { overwrite(offset + half, sound.slice(half), done); });
  };
  context_.volume.read(files_.name(*file_), offset, sound.size(), lifetime_.guard(narrow));
}

void Scrubber::finish(bool intact) {
  WEIR_ASSERT(file_.has_value());
  const storage::FileId file = *std::exchange(file_, std::nullopt);
  marks_ = {};
  files_.suspects()->erase(file);
  unscrubbed_.erase(file);
  // After a failure the next file waits for a tick, so that failures neither spin nor nest.
  if (!intact) return;
  damaged_.erase(file);
  round_.erase(file);
  next();
}

}  // namespace weir::partition
