// Seeded tables in every form, through every kind of pasting and of damage.
#include <gtest/gtest.h>

#include <random>

#include "common/format.h"
#include "common/text.h"
#include "support/explain_anything.h"
#include "support/pasted.h"

namespace carpool::testing {

using namespace tool;
namespace {

struct TextForm {
  std::string start;
  std::string row;  // Of a size and microseconds.
};

const std::vector<TextForm>& forms() {
  static const std::vector<TextForm> all{
      {"# OSU MPI Allreduce Latency Test v7.5\n# Size   Avg Latency(us)   Validation\n",
       "{}      {}    Pass"},
      {"# Benchmarking Allreduce\n# #processes = 4\n  #bytes #repetitions  t_min[usec]  t_max[usec]  "
       "t_avg[usec]\n",
       "  {0}   1000   {1}   {1}   {1}"},
      {"#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n",
       "  {0}  1  int8  max  -1  {1}  0.00  0.00  0  {1}  0.00  0.00  0"},
      {"| Size | Time (us) |\n|---|---|\n", "| {} | {} |"},
      {"size,time_us\n", "{},{}"},
      {"bytes\tusec\n", "{}\t{}"}};
  return all;
}

struct MadeUpTable {
  std::vector<std::string> lines;
  std::size_t first_row = 0;
  std::vector<std::pair<std::uint64_t, double>> rows;

  explicit MadeUpTable(std::mt19937& random) {
    const TextForm& form = forms()[random() % forms().size()];
    for (const std::string_view line : split(form.start, '\n')) lines.emplace_back(line);
    lines.pop_back();
    first_row = lines.size();
    for (std::uint64_t size = 1U << random() % 8, left = 1 + random() % 15; left > 0; size *= 2, --left) {
      const std::string time = formatted("{}.{:02}", random() % 100'000, 1 + random() % 99);
      lines.push_back(formatted(fmt::runtime(form.row), size, time));
      rows.emplace_back(size, std::stod(time) * 1e-6);
    }
  }
};

std::string pasted(const MadeUpTable& sample, std::mt19937& random) {
  const std::string prefix = std::array{"",
                                        "0: ",
                                        " 12: ",
                                        "[1,0]<stdout>:",
                                        "[0] ",
                                        "    ",
                                        "> ",
                                        "2026-01-02T03:04:05.6Z ",
                                        "nid001: ",
                                        "x1c0s0 3: ",
                                        "Tue Jan 2 03:04:05 2026<stdout>:"}
                                 .at(random() % 11);
  const std::string end = std::array{"\n", "\r\n", "\r", " \n"}.at(random() % 4);
  const bool is_escaped = random() % 2 == 0;
  const bool is_collapsed = random() % 2 == 0;
  std::string text = random() % 2 == 0 ? "Here is what I get:" + end + "```" + end : "";
  for (std::size_t index = 0; index < sample.lines.size(); ++index) {
    std::string line;
    for (const char letter : sample.lines[index]) {
      if (letter == '#' && is_escaped) line += '\\';
      if (letter != ' ' || !is_collapsed || !line.ends_with(' ')) line += letter;
    }
    if (index > sample.first_row && random() % 4 == 0)
      text +=
          std::array{"[host:123] 7 more processes have sent help", "Warning: no local rank, using 0", ""}.at(
              random() % 3) +
          end;
    text.append(prefix).append(line).append(end);
  }
  return text;
}

}  // namespace

TEST(Properties, PastingChangesNoRow) {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    const MadeUpTable sample(random);
    const std::string text = pasted(sample, random);
    const ParseResult parsed = read_pasted(text);
    ASSERT_EQ(parsed.tables.size(), 1U) << text;
    std::vector<std::pair<std::uint64_t, double>> rows;
    for (const ResultRow& row : parsed.tables[0].rows) rows.emplace_back(*row.size, row.value);
    ASSERT_EQ(rows, sample.rows) << text;
  }
}

TEST(Properties, NoDamagedRowGoesInSilence) {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    MadeUpTable sample(random);
    if (sample.rows.size() < 2) continue;
    std::string& line = sample.lines[sample.first_row + 1 + random() % (sample.rows.size() - 1)];
    line.insert(line.rfind('.') + 1, std::array{"[host:12] oops ", "x", "..", " "}.at(random() % 4));
    const std::string text = formatted("{}\n", fmt::join(sample.lines, "\n"));
    const ParseResult parsed = read_pasted(text);
    const ResultTable& table = parsed.tables.at(0);
    for (const ResultRow& row : table.rows)
      ASSERT_EQ(std::count(sample.rows.begin(), sample.rows.end(), std::pair(*row.size, row.value)), 1)
          << text;
    const auto is_told = [](const std::string& words) { return words.find("left out") != std::string::npos; };
    ASSERT_TRUE(table.rows.size() == sample.rows.size() ||
                std::any_of(parsed.assumptions.begin(), parsed.assumptions.end(), is_told) ||
                !table.diagnostics.empty())
        << text;
  }
}

TEST(Properties, AnyTextIsExplainedOrRefused) {
  std::size_t explained = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    std::mt19937 random(seed);
    std::string text =
        "srun -N2 -n8 ./bench\n" + pasted(MadeUpTable(random), random) + pasted(MadeUpTable(random), random);
    for (auto edits = random() % 12; edits > 0; --edits) {
      const std::size_t at = random() % text.size();
      text.replace(at, random() % 3,
                   random() % 2 == 0 ? text.substr(random() % text.size(), random() % 30)
                                     : std::string(1, static_cast<char>(random())));
    }
    explained += explain_anything(text) ? 1 : 0;
  }
  EXPECT_GT(explained, 500U);
}

}  // namespace carpool::testing
