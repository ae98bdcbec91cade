// Preloaded, this makes a plain file answer as a USB camera that is unplugged after 20 frames.
#include <errno.h>
#include <linux/videodev2.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WIDTH = 64, HEIGHT = 64, SIZE = WIDTH * HEIGHT * 2, BUFFERS = 32, FRAMES = 20 };
static int given;

int ioctl(int file, unsigned long request, void *argument) {
    struct v4l2_buffer *buffer = argument;
    if (_IOC_TYPE(request) != 'V') return syscall(SYS_ioctl, file, request, argument);
    if (given == FRAMES) return errno = ENODEV, -1;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
        ((struct v4l2_format *)argument)->fmt.pix =
            (struct v4l2_pix_format){WIDTH, HEIGHT, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE, WIDTH * 2, SIZE};
        return 0;
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 10};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = SIZE;
        buffer->m.offset = buffer->index * SIZE;
        return 0;
    case VIDIOC_DQBUF:
        buffer->index = given;
        buffer->bytesused = SIZE;
        buffer->timestamp = (struct timeval){1 + given / 10, given % 10 * 100000};
        given++;
        return 0;
    case VIDIOC_G_INPUT:
        *(int *)argument = 0;
        return 0;
    case VIDIOC_S_INPUT:
    case VIDIOC_ENUMINPUT:
    case VIDIOC_QBUF:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    }
    return errno = ENODATA, -1;
}
