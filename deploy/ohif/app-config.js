// OHIF's settings: one archive, at /dicom-web on the origin that serves the viewer.
window.config = {
  routerBasename: '/',
  extensions: [],
  modes: [],
  // OHIF would otherwise lay its cine player over the montage, whose modality is OT.
  customizationService: [{ autoCineModalities: { $set: ['US'] } }],
  showStudyList: true,
  defaultDataSourceName: 'orthanc',
  dataSources: [
    {
      namespace: '@ohif/extension-default.dataSourcesModule.dicomweb',
      sourceName: 'orthanc',
      configuration: {
        name: 'orthanc',
        friendlyName: 'Orthanc',
        qidoRoot: '/dicom-web',
        wadoRoot: '/dicom-web',
        imageRendering: 'wadors',
        thumbnailRendering: 'wadors',
        enableStudyLazyLoad: true,
        qidoSupportsIncludeField: true,
        supportsWildcard: true,
        omitQuotationForMultipartRequest: true,
      },
    },
  ],
};
