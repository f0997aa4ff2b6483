/* If closing a file or a dataset fails, HDF5 keeps a handle to freed memory and crashes when the
 * process ends. So closing must not be what fails: all is flushed beforehand, and after a failure
 * the file's descriptor is pointed at memory, which takes whatever is left. */
#include "storage/writer.h"

#include <errno.h>
#include <hdf5_hl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A chunk is written anew for each rank that has a part in it, so chunks are small. */
enum { CHUNK_BYTES = 1 << 16 };

/* Chunks are runs in row-major order, nearly equal so that the last one wastes little. */
static void choose_chunk(size_t element_size, int axes, const int64_t *shape, hsize_t *chunk) {
  int64_t room = CHUNK_BYTES / (int64_t)element_size;
  for (int i = axes - 1; i >= 0; i--) {
    int64_t length = shape[i] ? shape[i] : 1, most = room ? room : 1;
    int64_t pieces = (length + most - 1) / most;
    chunk[i] = (hsize_t)((length + pieces - 1) / pieces);
    room /= length;
  }
}

/* What a dataset takes in the file at most. */
static double bytes_in_file(size_t element_size, int axes, const int64_t *shape,
                            const hsize_t *chunk) {
  double chunks = 1, bytes = (double)element_size, key = 24 + 8.0 * axes;
  for (int i = 0; i < axes; i++) {
    int64_t pieces = (shape[i] + (int64_t)chunk[i] - 1) / (int64_t)chunk[i];
    chunks *= (double)pieces;
    bytes *= (double)chunk[i];
  }
  /* The index has nodes of 64 keys, at least half full; the rest is the header and attributes. */
  return chunks * (bytes + 4 + 3 * key) + (chunks > 64 ? 3 : 1) * 66 * key + 1024 + 128 * axes;
}

static void divert_to_memory(int descriptor) {
  int memory = (int)syscall(SYS_memfd_create, "amsa", 0);
  if (memory < 0) return;
  dup2(memory, descriptor);
  close(memory);
}

bool amsa_writer_check(amsa_writer *writer, int64_t status) {
  if (status < 0 && !writer->fault) {
    writer->fault = errno ? errno : EIO;
    if (writer->descriptor >= 0) divert_to_memory(writer->descriptor);
  }
  errno = 0;
  return !writer->fault;
}

/* A limit on the size of files holds in memory too, so it is checked before any write. */
void amsa_writer_expect(amsa_writer *writer, double bytes) {
  struct rlimit limit;
  writer->bytes += bytes;
  if (writer->memory || getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur == RLIM_INFINITY) return;
  errno = EFBIG;
  amsa_writer_check(writer, writer->bytes > (double)limit.rlim_cur ? -1 : 0);
}

void amsa_writer_open(amsa_writer *writer, const amsa_output *output, const char *path) {
  *writer = (amsa_writer){.file.path = path, .output = output, .descriptor = -1};
  amsa_writer_expect(writer, 16384); /* the groups, and the root but for its texts */
  if (writer->fault) return;
  hid_t access = amsa_h5_access();
  /* The format of HDF5 1.8 has checksums on its metadata, and every reader knows it. */
  H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
  errno = 0;
  writer->file.id = H5Fcreate(output->temporary, H5F_ACC_EXCL, H5P_DEFAULT, access);
  void *handle = NULL;
  if (amsa_writer_check(writer, writer->file.id) &&
      amsa_writer_check(writer, H5Fget_vfd_handle(writer->file.id, access, &handle)))
    writer->descriptor = *(int *)handle;
  H5Pclose(access);
}

int amsa_writer_close(amsa_writer *writer, amsa_error *error) {
  if (writer->file.id > 0) {
    amsa_writer_check(writer, H5Fflush(writer->file.id, H5F_SCOPE_LOCAL));
    /* A network file system may report a full disk only now. */
    if (!writer->fault && fsync(writer->descriptor) && errno != EINVAL && errno != ENOTSUP)
      amsa_writer_check(writer, -1);
    writer->descriptor = -1;
    amsa_writer_check(writer, H5Fclose(writer->file.id));
    writer->file.id = 0;
  }
  if (!writer->fault) return amsa_output_publish(writer->output, writer->file.path, error);
  unlink(writer->output->temporary);
  return amsa_fail(error, AMSA_FAILED, "%s: could not be saved: %s%s", writer->file.path,
                   writer->fault == EFBIG ? "it would exceed the file-size limit (ulimit -f)"
                                          : strerror(writer->fault),
                   access(writer->file.path, F_OK) ? "" : "; the earlier file is intact");
}

static void *add_entry(amsa_writer *writer, const char *path, const char *attribute, hid_t type,
                       int axes, const int64_t *shape) {
  void *room = amsa_memory_file_add(writer->memory, path, attribute, type, axes, shape);
  if (!room) writer->fault = ENOMEM;
  return room;
}

void amsa_writer_numbers(amsa_writer *writer, hid_t object, const char *name, hid_t type, int count,
                         const void *values) {
  if (writer->fault) return;
  if (writer->memory) {
    const char *path = object ? writer->memory->entry[object - 1].path : "/";
    void *room = add_entry(writer, path, name, type, count > 0, &(int64_t){count});
    if (room) memcpy(room, values, (size_t)(count ? count : 1) * H5Tget_size(type));
    return;
  }
  hsize_t length = (hsize_t)count;
  hid_t space = count ? H5Screate_simple(1, &length, NULL) : H5Screate(H5S_SCALAR);
  hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
  if (amsa_writer_check(writer, attribute)) {
    amsa_writer_check(writer, H5Awrite(attribute, type, values));
    amsa_writer_check(writer, H5Aclose(attribute));
  }
  H5Sclose(space);
}

void amsa_writer_text(amsa_writer *writer, hid_t object, const char *name, const char *text) {
  if (!text) return;
  if (writer->memory) {
    amsa_writer_word(writer, object, name, text);
    return;
  }
  amsa_writer_expect(writer, (double)strlen(text));
  hid_t type = amsa_h5_string_type(H5T_VARIABLE);
  amsa_writer_numbers(writer, object, name, type, 0, &text);
  H5Tclose(type);
}

void amsa_writer_word(amsa_writer *writer, hid_t object, const char *name, const char *word) {
  hid_t type = amsa_h5_string_type(*word ? strlen(word) : 1);
  amsa_writer_numbers(writer, object, name, type, 0, word);
  H5Tclose(type);
}

void amsa_writer_create(amsa_writer *writer, amsa_h5_dataset *dataset, const char *path, hid_t type,
                        int axes, const int64_t *shape, bool stays_empty) {
  *dataset = (amsa_h5_dataset){.kind = H5Tget_class(type), .axes = axes, .count = 1};
  dataset->element_size = H5Tget_size(type);
  hsize_t extent[AMSA_H5_MAX_AXES], chunk[AMSA_H5_MAX_AXES];
  choose_chunk(dataset->element_size, axes, shape, chunk);
  amsa_writer_expect(writer,
                     stays_empty ? 1024 : bytes_in_file(dataset->element_size, axes, shape, chunk));
  if (writer->fault) return;
  for (int i = 0; i < axes; i++) {
    extent[i] = (hsize_t)(dataset->shape[i] = shape[i]);
    dataset->count *= shape[i];
  }
  if (writer->memory) {
    if (add_entry(writer, path, NULL, type, axes, shape)) dataset->id = writer->memory->count;
    return;
  }
  hid_t space = H5Screate_simple(axes, extent, NULL);
  hid_t link = H5Pcreate(H5P_LINK_CREATE), creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_create_intermediate_group(link, 1);
  H5Pset_obj_track_times(creation, false);
  if (axes && dataset->count) {
    amsa_writer_check(writer, H5Pset_chunk(creation, axes, chunk));
    amsa_writer_check(writer, H5Pset_fletcher32(creation));
  }
  dataset->id = H5Dcreate2(writer->file.id, path, type, space, link, creation, H5P_DEFAULT);
  amsa_writer_check(writer, dataset->id);
  H5Pclose(creation);
  H5Pclose(link);
  H5Sclose(space);
}

void amsa_writer_put(amsa_writer *writer, const amsa_h5_dataset *dataset, hid_t type, int64_t first,
                     int64_t count, const void *values) {
  if (writer->fault) return;
  size_t size = dataset->element_size;
  if (!writer->memory)
    amsa_writer_check(writer, amsa_h5_write(dataset, type, first, count, values) ? 0 : -1);
  else if (count)
    memcpy((char *)writer->memory->entry[dataset->id - 1].values + (size_t)first * size, values,
           (size_t)count * size);
}

void amsa_writer_end(amsa_writer *writer, const amsa_h5_dataset *dataset) {
  if (writer->memory) return;
  amsa_writer_check(writer, H5Dflush(dataset->id));
  amsa_writer_check(writer, H5Dclose(dataset->id));
}

void amsa_writer_name_scale(amsa_writer *writer, hid_t scale, const char *name) {
  if (!writer->fault && !writer->memory) amsa_writer_check(writer, H5DSset_scale(scale, name));
}

void amsa_writer_attach_scale(amsa_writer *writer, hid_t dataset, hid_t scale, int axis) {
  if (!writer->fault && !writer->memory)
    amsa_writer_check(writer, H5DSattach_scale(dataset, scale, (unsigned)axis));
}
