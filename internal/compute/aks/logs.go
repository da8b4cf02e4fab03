package aks

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb/ebb/internal/compute"
)

// Logs implements compute.Backend.
func (b *Backend) Logs(ctx context.Context, ref compute.Ref) ([]byte, error) {
	const mostPods, mostLines, mostBytes = 3, 200, 256 << 10
	var out bytes.Buffer
	err := b.call(ctx, func(s *server) error {
		pods, err := b.pods(ctx, s, ref.Work)
		slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Status.Phase, b.Status.Phase) }) // Failed first
		for _, p := range pods[:min(len(pods), mostPods)] {
			fmt.Fprintf(&out, "pod %s on node %q is %s %s %s\n", p.Name, p.Spec.NodeName, p.Status.Phase, p.Status.Reason, p.Status.Message)
			for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
				// A container that never started, or whose node is gone, is no news.
				options := &corev1.PodLogOptions{Container: c.Name, TailLines: new(int64(mostLines)), LimitBytes: new(int64(mostBytes))}
				if text, err := s.log(ctx, p.Namespace, p.Name, options); err == nil && len(text) > 0 {
					fmt.Fprintf(&out, "--- container %s\n%s", c.Name, text)
				}
			}
		}
		return err
	})
	return out.Bytes(), err
}

func hasStarted(p corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting == nil })
}

// Tail implements compute.Tailer.
func (b *Backend) Tail(ctx context.Context, ref compute.Ref, rank int, since time.Time) (lines []compute.Line, err error) {
	var text []byte
	err = b.call(ctx, func(s *server) error {
		list, err := s.pods(b.target.Namespace).List(ctx, metav1.ListOptions{
			LabelSelector: fmt.Sprintf("%s=%s,%s=%d", workLabel, ref.Work, batchv1.JobCompletionIndexAnnotation, rank),
		})
		if err != nil || len(list.Items) == 0 || !hasStarted(list.Items[0]) {
			return err
		}
		// A limit could cut every reply short within the same second, and the copy would
		// never get further. The kubelet's rotation of the log bounds the reply instead.
		options := &corev1.PodLogOptions{Container: mainName, Timestamps: true}
		if !since.IsZero() {
			options.SinceTime = &metav1.Time{Time: since}
		}
		text, err = s.log(ctx, b.target.Namespace, list.Items[0].Name, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		stamp, rest, _ := bytes.Cut(line, []byte(" "))
		if at, err := time.Parse(time.RFC3339Nano, string(stamp)); err == nil {
			lines = append(lines, compute.Line{Time: at, Text: rest})
		}
	}
	return lines, nil
}
