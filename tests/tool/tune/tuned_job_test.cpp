#include "tool/tune/tuned_job.h"

#include <gmock/gmock.h>

#include <cstring>

#include "common/error.h"
#include "common/quoting.h"
#include "common/text.h"
#include "tool/tune/metric.h"

namespace carpool {

using namespace tool;
namespace {

constexpr std::array kBackEnds{BackEnd{"openmpi4", "Open MPI 4.1.4", ""}};

TunedJob tuned(const std::vector<std::string>& args, MpiFamily family, const Environment& environment = {}) {
  return {JobCommand(args),
          {.family = family, .parts = {"ucx", "ofi"}},
          {environment, kBackEnds, "/p/libcarpool.so"},
          built_in_candidates()};
}

TunedJob tuned_line(std::string_view line, MpiFamily family, const Environment& environment = {}) {
  const std::vector<std::string_view> args = split(line, ' ');
  return tuned({args.begin(), args.end()}, family, environment);
}

// As it would be typed. Empty if the candidate is not tried.
std::string line_for(const TunedJob& job, const std::string& name) {
  for (const TuneCandidate& candidate : job.candidates()) {
    const Environment changes = candidate.changes_to(job.in_effect());
    if (candidate.name != name || changes.empty()) continue;
    const Invocation invocation = job.invocation(changes);
    std::string line;
    for (const auto& [variable, value] : invocation.environment)
      line += variable + "=" + shell_quoted(value) + " ";
    return line + shell_line(invocation.args);
  }
  return "";
}

TEST(TunedJobs, ChangeASettingWhereItOutranksTheEnvironment) {
  const std::vector<std::array<std::string, 4>> cases{
      {"mpiexec --mca btl tcp,self a", "OMPI_MCA_btl", "self,sm", "mpiexec --mca btl self,sm a"},
      {"mpiexec -genv UCX_TLS tcp a", "UCX_TLS", "all", "mpiexec -genv UCX_TLS all a"},
      {"mpiexec -genv UCX_TLS=tcp a b", "UCX_TLS", "all", "mpiexec -genv UCX_TLS=all a b"},
      {"env UCX_TLS=tcp,self srun a", "UCX_TLS", "all", "env UCX_TLS=all srun a"},
      {"srun --export=ALL,FI_A=1,FI_B=2 a", "FI_A", "100", "srun --export=ALL,FI_A=100,FI_B=2 a"},
      {"srun carpool run --policy always a", "CARPOOL_POLICY", "never", "srun carpool run --policy never a"},
      {"srun carpool run --policy=auto a", "CARPOOL_POLICY", "never", "srun carpool run --policy=never a"},
      {"srun carpool run ./a --policy x", "CARPOOL_POLICY", "never", "srun carpool run ./a --policy x"}};
  for (const auto& [line, name, value, changed] : cases)
    EXPECT_EQ(shell_line(tuned_line(line, MpiFamily::mpich).invocation({{name, value}}).args), changed);
  EXPECT_THAT(tuned_line(cases[0][0], MpiFamily::openmpi4).notes(),
              testing::Contains(testing::HasSubstr("sets OMPI_MCA_btl=tcp,self")));
}

TEST(TunedJobs, EditTheTextOfAShell) {
  const TunedJob job = tuned({"sh", "-c", "cd x; mpirun --mca btl 'tcp' -x A a >log"}, MpiFamily::openmpi4);
  EXPECT_EQ(job.invocation({{"OMPI_MCA_btl", "^tcp"}, {"UCX_TLS", "all"}}).args.back(),
            "cd x; mpirun -x UCX_TLS --mca btl '^tcp' -x A a >log");
}

TEST(TunedJobs, TellTheLaunchersWordsFromOthers) {
  const auto changed = [](const std::vector<std::string>& args) {
    return tuned(args, MpiFamily::openmpi4).invocation({{"UCX_TLS", "^tcp"}}).args.back();
  };
  EXPECT_EQ(changed({"mpiexec", "-x", "A", "python3", "-c", "{1 : 2}"}), "{1 : 2}");
  EXPECT_EQ(changed({"sh", "-c", R"(mpiexec -x "UCX_TLS=tcp" a)"}), "mpiexec -x 'UCX_TLS=^tcp' a");
  const std::string hidden = "M=/usr/bin/mpiexec; $M -x A a";
  EXPECT_EQ(changed({"sh", "-c", hidden}), hidden);
  EXPECT_EQ(line_for(tuned({"sh", "-c", hidden}, MpiFamily::openmpi4), "Carpool on"), "");
}

TEST(TunedJobs, ForwardWhatOpenMpiWouldNot) {
  const auto with_carpool = [](std::string_view line, const Environment& environment) {
    return line_for(tuned_line(line, MpiFamily::openmpi4, environment), "Carpool on");
  };
  EXPECT_EQ(with_carpool("mpiexec a", {{"LD_PRELOAD", "t.so"}, {"OMPI_MCA_mca_base_env_list", "A"}}),
            "LD_PRELOAD=t.so:/p/libcarpool.so OMPI_MCA_mca_base_env_list='A;LD_PRELOAD' mpiexec a");
  EXPECT_EQ(with_carpool("mpiexec -x A a : b", {}),
            "LD_PRELOAD=/p/libcarpool.so mpiexec -x LD_PRELOAD -x A a : -x LD_PRELOAD b");
  EXPECT_EQ(with_carpool("srun a", {}), "LD_PRELOAD=/p/libcarpool.so srun a");
}

TEST(TunedJobs, TryOnlyWhatCanHaveAnEffect) {
  const std::string ob1 = "ob1 with shared memory";
  EXPECT_EQ(line_for(tuned_line("srun a", MpiFamily::openmpi4, {{"OMPI_MCA_pml", "ob1"}}), ob1),
            "OMPI_MCA_btl=self,vader,tcp srun a");
  const TunedJob on_ucx = tuned_line("srun a", MpiFamily::openmpi5, {{"OMPI_MCA_pml", "ucx"}});
  EXPECT_EQ(line_for(on_ucx, ob1), "OMPI_MCA_btl=self,sm,tcp OMPI_MCA_pml=ob1 srun a");
  EXPECT_EQ(line_for(on_ucx, "ob1 eager to 32 KiB, and 256 KiB on TCP"), "");
  EXPECT_NE(line_for(on_ucx, "Carpool on"), "");
  EXPECT_EQ(line_for(tuned_line("srun a", MpiFamily::mpich, {}), "Carpool on"), "");

  const TunedJob pooled = tuned_line("srun carpool run a", MpiFamily::cray_mpich, {{"MPICH_NO_LOCAL", "1"}});
  EXPECT_EQ(line_for(pooled, ob1), "");
  EXPECT_EQ(line_for(pooled, "Carpool on"), "");
  EXPECT_EQ(line_for(pooled, "Carpool off"), "CARPOOL_POLICY=never srun carpool run a");
  EXPECT_EQ(line_for(pooled, "every transport allowed"), "MPICH_NO_LOCAL=0 srun carpool run a");
  EXPECT_NE(line_for(pooled, "Slingshot matching in software"), "");
}

TEST(TunedJobs, AddTheirSettingsToWhatSrunExports) {
  const auto with_carpool = [](std::string_view line, const Environment& environment) {
    return line_for(tuned_line(line, MpiFamily::openmpi4, environment), "Carpool on")
        .substr(std::strlen("LD_PRELOAD=/p/libcarpool.so "));
  };
  EXPECT_EQ(with_carpool("srun a", {{"SLURM_EXPORT_ENV", "NONE"}}), "SLURM_EXPORT_ENV=LD_PRELOAD srun a");
  EXPECT_EQ(with_carpool("srun a", {{"SLURM_EXPORT_ENV", "ALL"}, {"SRUN_EXPORT_ENV", "A"}}),
            "SRUN_EXPORT_ENV=A,LD_PRELOAD srun a");
  EXPECT_EQ(with_carpool("srun --export=NONE a", {}),
            "SRUN_EXPORT_ENV=LD_PRELOAD srun --export=LD_PRELOAD a");
  EXPECT_EQ(with_carpool("srun --export ALL a", {{"SLURM_EXPORT_ENV", "NONE"}}), "srun --export ALL a");
  EXPECT_EQ(with_carpool("srun a", {{"SLURM_EXPORT_ENV", "A,all"}}), "srun a");
}

TEST(TunedJobs, TryThrottlingFromMpich5AndOtherSumsOnlyOnRequest) {
  const auto job = [](const char* version, bool may_reorder) {
    return TunedJob(JobCommand({"a"}), {MpiFamily::mpich, version}, {{}, {}, "", false, may_reorder},
                    built_in_candidates());
  };
  EXPECT_EQ(line_for(job("4.3.2", false), "throttled polling"), "");
  EXPECT_NE(line_for(job("5.0.0", false), "throttled polling"), "");
  EXPECT_EQ(line_for(job("5.0.0", false), "Rabenseifner's Allreduce"), "");
  EXPECT_NE(line_for(job("5.0.0", true), "Rabenseifner's Allreduce"), "");
}

TEST(TunedJobs, KnowAnMpiThatIsNotHereByItsSoname) {
  EXPECT_EQ(mpi_of_library({"libmpi_intel.so.12", ""})->family, MpiFamily::cray_mpich);
  EXPECT_EQ(mpi_of_library({"libmpi.so.12", ""})->family, MpiFamily::mpich);
  EXPECT_FALSE(mpi_of_library({"libmpi_mpifh.so.40", ""}));
}

TEST(TuneMetric, ReadsTheLastFigure) {
  const auto read = [](const std::string& pattern, MetricUnit unit = MetricUnit::s) {
    return OutputMetric(pattern, unit).seconds_in("time=9\ntime=2.5 s\nLoop 2: 1.5D+01\nerror=nan\n");
  };
  for (const char* pattern : {R"(time=([\d.]+))", "time=[0-9.]+", "time"})
    EXPECT_EQ(read(pattern), 2.5) << pattern;
  EXPECT_EQ(read("Loop 2"), 15);
  EXPECT_DOUBLE_EQ(read("time", MetricUnit::rate), 0.4);
  for (const char* pattern : {"absent", "error=(.*)", "("}) EXPECT_THROW(read(pattern), Error) << pattern;
}

TEST(TuneMetric, ReadsAFigureToItsEnd) {
  for (const char* pattern : {"took", "took ([0-9.]+)"}) {
    const OutputMetric metric(pattern, MetricUnit::s);
    for (const auto& [text, seconds] : std::vector<std::pair<std::string, double>>{{"1m 2.5s CPU", 62.5},
                                                                                   {"58.10s", 58.1},
                                                                                   {"1h 2m", 3720},
                                                                                   {"1:02.5", 62.5},
                                                                                   {"1:00:03", 3603},
                                                                                   {"1,020.5", 1020.5},
                                                                                   {"980 ms", 0.98},
                                                                                   {"2.5,7", 2.5},
                                                                                   {"3 meshes", 3}})
      EXPECT_DOUBLE_EQ(metric.seconds_in("took " + text), seconds) << text;
    EXPECT_THROW(metric.seconds_in("took 1,020"), Error);
  }
}

}  // namespace
}  // namespace carpool
