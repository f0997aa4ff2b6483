/* Beginning an ensemble's trials: at the system's own start, from a policy, or from given levels.
 */
#include "results/import.h"
#include "run/ensemble.h"
#include "systems/systems.h"

static int import_policies(const amsa_trial *trial, int64_t index, const char *source,
                           amsa_error *error) {
  for (int i = 0; i < trial->solution.count; i++)
    if (amsa_is_policy(&trial->solution.item[i]))
      AMSA_TRY(amsa_import_array(source, index, &trial->solution.item[i], NULL, error));
  return AMSA_OK;
}

static int start_from_policy(amsa_trial *trial, int64_t index, const char *source,
                             amsa_error *error) {
  if (!trial->problem->method->adopt_policy)
    return amsa_fail(error, AMSA_BAD_INPUT,
                     "the %s system does not begin from a policy; use start.file",
                     trial->problem->system->name);
  AMSA_TRY(amsa_comm_agree(trial->comm, import_policies(trial, index, source, error), error));
  return amsa_trial_adopt_policy(trial, error) ? amsa_error_place(error, "%s", source) : AMSA_OK;
}

static int start_from_levels(amsa_trial *trial, int64_t index, const char *path,
                             amsa_error *error) {
  if (!trial->sa && !trial->problem->method->takes_levels)
    return amsa_fail(error, AMSA_BAD_INPUT, "%s has no levels; use start.policy",
                     trial->problem->method->name);
  return amsa_comm_agree(trial->comm, amsa_import_levels(path, index, &trial->state, error), error);
}

static bool is_stochastic(const char *method) {
  return strcmp(method, "amsa") == 0 || strcmp(method, "msa") == 0;
}

/* Whether `path` is a result whose levels do not mean what the trial's do. For a mean-field game
 * each method but A-MSA's has its own: logits, probabilities or an anchor. */
static bool has_other_levels(const amsa_trial *trial, const char *path) {
  amsa_error ignored = {0};
  amsa_h5_file file;
  if (trial->problem->system != &amsa_mfg_system || amsa_h5_open(&file, path, &ignored))
    return false;
  amsa_arena arena = {0};
  const char *method = NULL;
  if (amsa_h5_kind(&file, "/solution") == H5I_GROUP)
    amsa_h5_text(&file, "/", "method", &arena, &method, &ignored);
  bool other = method && !(is_stochastic(method) && trial->sa);
  amsa_arena_release(&arena);
  amsa_h5_close(&file);
  return other;
}

int amsa_ensemble_start(amsa_ensemble *ensemble, const amsa_settings *settings, amsa_error *error) {
  const char *file = settings->start.file, *source = file ? file : settings->start.policy;
  if (!ensemble->share.count) return AMSA_OK;
  bool by_policy =
      !file || amsa_comm_any(&ensemble->comm, has_other_levels(ensemble->trials, file));
  for (int64_t i = 0; i < ensemble->share.count; i++) {
    amsa_trial *trial = &ensemble->trials[i];
    AMSA_TRY(amsa_trial_start(trial, error));
    if (source && (by_policy ? start_from_policy
                             : start_from_levels)(trial, ensemble->records[i].index, source, error))
      return amsa_error_key(error, file ? "start.file" : "start.policy");
    amsa_trial_restore(trial);
  }
  return AMSA_OK;
}
