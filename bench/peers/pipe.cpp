#include "bench/peers/pipe.h"

#include <charconv>
#include <stdexcept>
#include <utility>

#include "tests/process/child.h"

namespace weir::bench {

Pipe::Pipe(Environment environment, const std::string& address, Parser parse)
    : parse_(std::move(parse)),
      flush_(environment.tasks,
             [this] {
               if (socket_) socket_->write(Bytes(std::exchange(output_, {})));
             }),
      silence_(environment.clock) {
  environment.network.connect(address,
                              lifetime_.guard([this](Result<std::unique_ptr<Socket>> socket) {
                                if (!socket) return on_closed(socket.error());
                                socket_ = std::move(*socket);
                                socket_->start(*this);
                                flush_.request();
                              }));
  watch();
}

void Pipe::on_bytes(std::string_view bytes) {
  heard_ = true;
  if (!input_.empty()) bytes = input_.append(bytes);
  while (const std::size_t used = bytes.empty() ? 0 : parse_(bytes)) bytes.remove_prefix(used);
  input_ = std::string(bytes);
}

void Pipe::on_closed(Error why) {
  if (!socket_ || !closed_) throw std::runtime_error(why.message);
  closed_();
}

void Pipe::watch() {
  silence_.set(test::kPatience, [this] {
    if (!std::exchange(heard_, false)) throw std::runtime_error("a broker does not answer");
    watch();
  });
}

std::string_view Lines::take(std::size_t size) {
  whole_ = whole_ && size < input_.size() && at_ + size + 2 <= input_.size();
  return whole_ ? input_.substr(std::exchange(at_, at_ + size + 2), size) : std::string_view();
}

std::string_view Lines::line() { return take(input_.substr(at_).find('\r')); }

std::string_view Lines::body(std::string_view heading) { return take(last_number(heading)); }

std::size_t Lines::last_number(std::string_view line) {
  std::size_t start = line.size();
  while (start > 0 && line[start - 1] >= '0' && line[start - 1] <= '9') --start;
  std::size_t number = 0;
  std::from_chars(line.data() + start, line.data() + line.size(), number);
  return number;
}

}  // namespace weir::bench
