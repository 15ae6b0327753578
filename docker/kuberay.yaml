# panoseg on KubeRay: one replica a GPU, from one to eight. docs/deployment.md has the steps.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: panoseg
spec:
  serveConfigV2: |
    applications:
      - name: panoseg
        import_path: panoseg_service.ray_app:build
        args: {min_replicas: 1, max_replicas: 8, cpus: 8}
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions:
      mode: token # Ray does not start without a token. KubeRay makes one, and gives it to every pod.
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # no replica on the head
      template:
        spec:
          enableServiceLinks: false # or a Service named panoseg would set PANOSEG_PORT to a URL
          containers:
            - name: head
              image: &image panoseg-ray:0.2.0
              env: &env
                - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
                - name: PANOSEG_API_KEY
                  valueFrom:
                    secretKeyRef: { name: panoseg, key: api-key }
              resources:
                limits: { cpu: "2", memory: 8Gi }
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            enableServiceLinks: false
            terminationGracePeriodSeconds: 300
            containers:
              - name: worker
                image: *image
                env: *env
                resources:
                  limits: { cpu: "8", memory: 24Gi, nvidia.com/gpu: "1" }
