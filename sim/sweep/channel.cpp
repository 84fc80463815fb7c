#include "sim/sweep/channel.h"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace weir::sim {
namespace {

void fields(auto& field, Assignment& job) { field(job.number, job.branches); }

void fields(auto& field, Failure& failure) {
  field(failure.check, failure.message, failure.proof, failure.site, failure.event, failure.logged);
}

void fields(auto& field, TimedResult& timed) {
  RunResult& result = timed.result;
  field(timed.processor_time, result.counts, result.trace_hash, result.faults_without_effect,
        result.marks, result.warnings, result.origin, result.encounters);
  Failure failure = result.failure.value_or(Failure{});
  fields(field, failure);
  if (!failure.check.empty()) result.failure = std::move(failure);
}

struct Writer {
  std::string bytes;

  void operator()(const auto&... values) { (put(values), ...); }

  template <class T>
  void put(const T& value) {
    if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(static_cast<const char*>(static_cast<const void*>(&value)), sizeof value);
    } else {
      put(value.size());
      for (const auto& item : value) put(item);
    }
  }
};

struct Reader {
  std::string_view left;

  void operator()(auto&... values) { (get(values), ...); }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      left.remove_prefix(left.copy(static_cast<char*>(static_cast<void*>(&value)), sizeof value));
    } else {
      value.clear();
      std::size_t count = 0;
      for (get(count); count > 0 && !left.empty(); --count) get_item(value);
    }
  }

  template <class Items>
  void get_item(Items& items) {
    if constexpr (requires { typename Items::mapped_type; }) {
      typename Items::key_type key;
      get(key);
      get(items[key]);
    } else {
      typename Items::value_type item{};
      get(item);
      items.insert(items.end(), std::move(item));
    }
  }
};

/// Calls `some` with the number of bytes so far, until it has moved them all or the socket ends.
bool transfer(std::size_t size, auto&& some) {
  for (std::size_t at = 0; at < size;) {
    const ssize_t moved = some(at);
    if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
    if (moved > 0) at += static_cast<std::size_t>(moved);
  }
  return true;
}

bool read(int socket, void* data, std::size_t size) {
  return transfer(size, [&](std::size_t at) {
    return ::recv(socket, static_cast<char*>(data) + at, size - at, 0);
  });
}

/// In one write, since each may wake the reader, which costs a short run a third of its time.
void send_whole(int socket, auto value) {
  Writer writer{std::string(sizeof(std::uint32_t), '\0')};
  fields(writer, value);
  std::string& bytes = writer.bytes;
  const auto size = static_cast<std::uint32_t>(bytes.size() - sizeof(std::uint32_t));
  std::memcpy(bytes.data(), &size, sizeof size);
  transfer(bytes.size(), [&](std::size_t at) {
    return ::send(socket, bytes.data() + at, bytes.size() - at, MSG_NOSIGNAL);
  });
}

bool receive_whole(int socket, auto& value) {
  std::uint32_t size = 0;
  if (!read(socket, &size, sizeof size)) return false;
  std::string bytes(size, '\0');
  if (!read(socket, bytes.data(), bytes.size())) return false;
  Reader reader{bytes};
  fields(reader, value);
  return true;
}

}  // namespace

void Channel::send(const Assignment& job) const { send_whole(socket_, job); }
void Channel::send(const TimedResult& result) const { send_whole(socket_, result); }
bool Channel::receive(Assignment& job) const { return receive_whole(socket_, job); }
bool Channel::receive(TimedResult& result) const { return receive_whole(socket_, result); }

}  // namespace weir::sim
