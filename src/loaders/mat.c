/* MATLAB's files of level 5: what `save` writes by default, with -v7 and with -v6. */
#include "loaders/mat.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unicode/ucnv.h>
#include <unicode/ustring.h>
#include <zlib.h>

/* ---- Whether the file is whole. matio reads zeros past its end, and skips zlib's checksums. */

static bool inflates(FILE *file, int64_t bytes) {
  unsigned char in[1 << 14], out[1 << 16];
  z_stream stream = {0};
  int status = inflateInit(&stream);
  while (status == Z_OK) {
    if (!stream.avail_in) {
      stream.next_in = in;
      stream.avail_in = (uInt)fread(in, 1, (size_t)amsa_smaller(bytes, sizeof in), file);
      bytes -= stream.avail_in;
    }
    stream.next_out = out;
    stream.avail_out = sizeof out;
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return status == Z_STREAM_END;
}

/* After the header, each variable has a type, its length and that many bytes. -1 for damage. */
static int64_t count_variables(FILE *file) {
  enum { HEADER = 128 };
  uint16_t mark = 0;
  if (fseeko(file, 0, SEEK_END)) return -1;
  int64_t size = ftello(file), at = HEADER, count = 0;
  if (fseeko(file, HEADER - 2, SEEK_SET) || fread(&mark, 2, 1, file) != 1) return -1;
  for (uint32_t tag[2]; at < size; at += (int64_t)sizeof tag + tag[1], count++) {
    if (fseeko(file, at, SEEK_SET) || fread(tag, sizeof tag, 1, file) != 1) return -1;
    for (int i = 0; mark != ('M' << 8 | 'I') && i < 2; i++) tag[i] = __builtin_bswap32(tag[i]);
    if (tag[0] == MAT_T_COMPRESSED ? !inflates(file, tag[1]) : tag[0] != MAT_T_MATRIX) return -1;
  }
  return at == size ? count : -1;
}

/* matio reports some failures only to its log. */
static _Thread_local bool complained;

static void take_message(int level, const char *message) {
  (void)message;
  complained |= level == MATIO_LOG_LEVEL_ERROR || level == (MATIO_LOG_LEVEL_CRITICAL);
}

/* ---- Texts ---- */

/* Appends the rows of an array of characters, less the blanks that pad them. */
static int add_texts(amsa_game_tables *tables, const matvar_t *array, const char ***texts,
                     int64_t *total) {
  int64_t count = array && array->class_type == MAT_C_CHAR ? amsa_mat_count(array) : -1;
  if (count < 0 || count > 1 << 28) return amsa_refuse(tables, "its cells must all be texts");
  int64_t rows = count ? (int64_t)array->dims[0] : 1, columns = count / rows;
  UChar *all = AMSA_NEW(&tables->scratch, UChar, count + columns + 2), *row = all + count + 1;
  *texts = amsa_arena_grow(&tables->scratch, *texts, *total + rows, sizeof **texts);
  if (!all || !*texts) return amsa_check_memory(tables);
  const char *encoding = array->data_type == MAT_T_UTF8      ? "UTF-8"
                         : Mat_SizeOf(array->data_type) == 1 ? "ISO-8859-1"
                                                             : "UTF16_PlatformEndian";
  UErrorCode status = U_ZERO_ERROR;
  if (count && array->data)
    ucnv_convert("UTF16_PlatformEndian", encoding, (char *)all, (int32_t)(count * sizeof *all),
                 array->data, (int32_t)array->nbytes, &status);
  for (int64_t i = 0; i < rows; i++) {
    int32_t length = 0, room = (int32_t)(3 * columns + 1);
    for (int32_t j = 0; j < columns; j++) {
      row[j] = all[j * rows + i];
      if (row[j] != ' ') length = j + 1;
    }
    char *text = AMSA_NEW(&tables->scratch, char, room);
    if (!text) return amsa_check_memory(tables);
    (*texts)[(*total)++] = text;
    u_strToUTF8WithSub(text, room, NULL, row, length, '?', NULL, &status);
  }
  return U_FAILURE(status) ? amsa_mat_refuse_damage(tables) : AMSA_OK;
}

static int put_texts(amsa_h5_game *game, const char *name, matvar_t *variable) {
  bool cells = variable->class_type == MAT_C_CELL;
  const char **texts = NULL;
  int64_t total = 0;
  for (int i = 0; i < (cells ? amsa_mat_count(variable) : 1); i++)
    AMSA_TRY(
        add_texts(game->tables, cells ? Mat_VarGetCell(variable, i) : variable, &texts, &total));
  hid_t type = amsa_h5_string_type(H5T_VARIABLE);
  int code = amsa_archive_put(game, &(amsa_variable){name, type, 1, {total}, .values = texts});
  H5Tclose(type);
  return code;
}

/* ---- Variables ---- */

typedef struct {
  amsa_h5_game *game;
  mat_t *file;
  int64_t stored, count;
  matvar_t **of_file; /* [stored] */
  bool *is_read;
  const char **names; /* [count], and NULL: the file's variables, and the fields of some structs */
  struct member {
    matvar_t *variable;
    int64_t holder; /* in of_file */
  } * members;
} workspace;

static int put_variable(amsa_h5_game *game, const char *name, matvar_t *variable) {
  amsa_game_tables *tables = game->tables;
  int64_t count = amsa_mat_count(variable);
  if (count < 0 || (count && !variable->data && variable->class_type <= MAT_C_UINT64))
    return amsa_mat_refuse_damage(tables);
  bool cells = variable->class_type == MAT_C_CELL;
  const matvar_t *first = cells && count ? Mat_VarGetCell(variable, 0) : variable;
  if (first && first->class_type == MAT_C_CHAR) return put_texts(game, name, variable);
  if (cells || variable->class_type == MAT_C_SPARSE)
    return amsa_mat_put_dense(game, name, variable);
  amsa_variable copy = {name, amsa_mat_number_type(variable), variable->rank, .column_major = true,
                        .values = variable->data};
  if (!count) return amsa_refuse(tables, "it is empty");
  if (copy.type < 0)
    return amsa_refuse(tables, "it must hold real numbers, or text in single quotes");
  if (copy.axes > AMSA_H5_MAX_AXES) return amsa_refuse(tables, "it has too many axes");
  if (variable->nbytes < count * H5Tget_size(copy.type)) return amsa_mat_refuse_damage(tables);
  for (int i = 0; i < copy.axes; i++) copy.shape[i] = (int64_t)variable->dims[i];
  return amsa_archive_put(game, &copy);
}

static int add_member(workspace *self, const char *prefix, const char *name, matvar_t *variable,
                      int64_t holder) {
  amsa_game_tables *tables = self->game->tables;
  if (!name || !variable) return amsa_mat_refuse_damage(tables);
  self->names = amsa_arena_grow(&tables->arena, self->names, self->count + 2, sizeof *self->names);
  self->members =
      amsa_arena_grow(&tables->arena, self->members, self->count + 1, sizeof *self->members);
  if (!self->names || !self->members) return amsa_check_memory(tables);
  self->members[self->count] = (struct member){variable, holder};
  self->names[self->count++] = amsa_arena_print(&tables->arena, "%s%s", prefix, name);
  self->names[self->count] = NULL;
  return amsa_check_memory(tables);
}

/* The struct `coords` stands for that group. One with a transition and a reward is the game. */
static int add_members(workspace *self, const char *name, matvar_t *variable, int64_t holder) {
  bool record = variable->class_type == MAT_C_STRUCT && amsa_mat_count(variable) == 1;
  int fields = record ? (int)Mat_VarGetNumberOfFields(variable) : 0;
  char *const *names = fields ? Mat_VarGetStructFieldnames(variable) : NULL;
  bool coords = strcmp(name, "coords") == 0;
  bool is_game = variable == self->of_file[holder] && names &&
                 amsa_names_hold_game(fields, (const char *const *)names);
  if (!names || !(coords || is_game)) return add_member(self, "", name, variable, holder);
  for (int i = 0; i < fields; i++) {
    matvar_t *field = Mat_VarGetStructFieldByIndex(variable, (size_t)i, 0);
    AMSA_TRY(coords || !field || !names[i] ? add_member(self, "coords/", names[i], field, holder)
                                           : add_members(self, names[i], field, holder));
  }
  return AMSA_OK;
}

static int list_members(workspace *self) {
  amsa_game_tables *tables = self->game->tables;
  for (int64_t i = 0; i < self->stored; i++) {
    matvar_t *variable = self->of_file[i] = Mat_VarReadNextInfo(self->file);
    if (!variable) return amsa_mat_refuse_damage(tables);
    bool named = variable->name && *variable->name;
    if (!named && variable->class_type == MAT_C_OPAQUE)
      return amsa_refuse(tables, "it has a \"string\", a table or another object, which only "
                                 "MATLAB reads; write texts in single quotes, and save only the "
                                 "game's variables");
    if (named) AMSA_TRY(add_members(self, variable->name, variable, i));
  }
  return amsa_find_variables(self->game, self->names ? self->names : (const char *[]){NULL});
}

static int read_member(workspace *self, int64_t index) {
  int64_t holder = self->members[index].holder;
  amsa_archive_enter(self->game->tables, self->names[index]);
  if (self->is_read[holder]) return AMSA_OK;
  self->is_read[holder] = true;
  complained = false;
  bool failed = Mat_VarReadDataAll(self->file, self->of_file[holder]) || complained;
  return failed ? amsa_mat_refuse_damage(self->game->tables) : AMSA_OK;
}

static int64_t find_member(const workspace *self, const char *name) {
  for (int64_t i = 0; name && i < self->count; i++)
    if (strcmp(self->names[i], name) == 0) return i;
  return -1;
}

static int copy_members(workspace *self) {
  amsa_h5_game *game = self->game;
  AMSA_TRY(list_members(self));
  if (!self->members) return amsa_mat_refuse_damage(game->tables);
  int64_t moves = find_member(self, game->variables.transition);
  int64_t pays = find_member(self, game->variables.reward);
  matvar_t *transition = moves < 0 ? NULL : self->members[moves].variable;
  bool has_reward = false, sparse = transition && (transition->class_type == MAT_C_CELL ||
                                                   transition->class_type == MAT_C_SPARSE);
  if (sparse) {
    AMSA_TRY(read_member(self, pays));
    AMSA_TRY(read_member(self, moves));
    AMSA_TRY(amsa_mat_put_transition(game, transition, self->members[pays].variable, &has_reward));
  }
  for (int64_t i = 0; i < self->count; i++) {
    if ((sparse && i == moves) || (has_reward && i == pays)) continue;
    if (!amsa_variable_counts(game, self->names[i])) continue;
    amsa_arena_release(&game->tables->scratch);
    AMSA_TRY(read_member(self, i));
    AMSA_TRY(put_variable(game, self->names[i], self->members[i].variable));
  }
  return AMSA_OK;
}

static int copy_workspace(amsa_h5_game *game) {
  amsa_game_tables *tables = game->tables;
  FILE *stream = fopen(tables->path, "rb");
  if (!stream) return amsa_refuse(tables, "%s", strerror(errno));
  workspace self = {game, .stored = count_variables(stream)};
  fclose(stream);
  if (self.stored < 0) return amsa_mat_refuse_damage(tables);
  self.of_file = AMSA_NEW(&tables->arena, matvar_t *, self.stored + 1);
  self.is_read = AMSA_NEW(&tables->arena, bool, self.stored + 1);
  if (!self.of_file || !self.is_read) return amsa_check_memory(tables);
  Mat_LogInitFunc("amsa", (void *)take_message); /* its message is const in newer versions only */
  self.file = Mat_Open(tables->path, MAT_ACC_RDONLY);
  if (!self.file) return amsa_mat_refuse_damage(tables);
  int code = copy_members(&self);
  for (int64_t i = 0; i < self.stored; i++) Mat_VarFree(self.of_file[i]);
  Mat_Close(self.file);
  return code;
}

static int describe(amsa_game_tables *tables) {
  return amsa_archive_describe(tables, copy_workspace);
}

const amsa_game_reader amsa_mat_game_reader = {describe, amsa_h5_load_block, amsa_h5_close_game,
                                               .indexed = true};
